/** Edits of which nodes and edges there are, in the shapes of Dify's exports. Each changes the draft that it is given. */
import { asList, asText, type Data, isData, parse, stringify } from "../api/json";
import type { NodeType } from "../api/types";
import { fresh } from "../forms/schema";
import {
  branchesOf,
  dataOf,
  endsOf,
  findNode,
  graphOf,
  idOf,
  isContainer,
  isEntry,
  isMarker,
  isNote,
  keyOf,
  type Point,
  positionOf,
  typeOf,
} from "./document";
import { CARD, CONTAINER, Graph } from "./Graph";
import { makeRoom, move, resize } from "./geometry";

const INSIDE = 1002; // Dify's z-index for what is in a container.
const GAP = 56;

function append(doc: Data, list: "nodes" | "edges", item: Data) {
  graphOf(doc)[list] = [...asList(graphOf(doc)[list]), item];
}

function drop(doc: Data, list: "nodes" | "edges", goes: (item: Data) => boolean) {
  graphOf(doc)[list] = asList(graphOf(doc)[list]).filter((item) => !(isData(item) && goes(item)));
}

/** One that reads well in a reference, such as `llm_2`. */
function freeId(doc: Data, type: string) {
  const stem = type.replaceAll("-", "_");
  let [id, number] = [stem, 1];
  while (findNode(doc, id)) id = `${stem}_${++number}`;
  return { id, number };
}

function shell(id: string, data: Data, at: Point): Data {
  const sides = { sourcePosition: "right", targetPosition: "left" };
  return {
    id,
    type: "custom",
    data,
    position: at,
    positionAbsolute: at,
    width: CARD.width,
    height: CARD.height,
    selected: false,
    ...sides,
  };
}

/** What a node or an edge says of the container that it is in. */
function membership(container?: Data): Data {
  const type = typeOf(container);
  return {
    isInIteration: type === "iteration",
    isInLoop: type === "loop",
    ...(container && { [`${type}_id`]: idOf(container) }),
  };
}

/** At a point of the canvas, and in the container that is there. Gives its id. */
export function addNode(doc: Data, kind: NodeType, at: Point, container?: string): string {
  const { id, number } = freeId(doc, kind.type);
  const title = number > 1 ? `${kind.label} ${number}` : kind.label;
  const node = shell(id, { type: kind.type, title, desc: "", selected: false, ...(fresh(kind.blank) as Data) }, at);
  move(node, at);
  append(doc, "nodes", node);
  if (isContainer(node)) {
    resize(node, CONTAINER);
    dataOf(node).start_node_id = `${id}start`;
    const data = { type: `${kind.type}-start`, title: "", desc: "", selected: false, ...membership(node) };
    const fixed = { parentId: id, width: 44, height: 48, draggable: false, selectable: false, zIndex: INSIDE };
    append(doc, "nodes", {
      ...shell(`${id}start`, data, { x: CONTAINER.padding, y: CONTAINER.top + 7 }),
      type: `custom-${data.type}`,
      ...fixed,
    });
  }
  settle(doc, id, container);
  return id;
}

/** In the first free place to the right of a node, and joined to it. With no node, below all else. */
export function addAfter(doc: Data, kind: NodeType, after?: string): string {
  const graph = new Graph(doc);
  const container = after && graph.parent(after);
  const others = graph.members(container).map((id) => graph.box(id));
  const from = after === undefined ? undefined : graph.box(after);
  const at = from ? { x: from.x + from.width + GAP, y: from.y } : { x: others[0]?.x ?? 0, y: others[0]?.y ?? 0 };
  for (const box of others.toSorted((a, b) => a.y - b.y)) {
    const crosses = box.x < at.x + CARD.width && at.x < box.x + box.width;
    if (crosses && box.y < at.y + CARD.height && at.y < box.y + box.height) at.y = box.y + box.height + 32;
  }
  const id = addNode(doc, kind, at, container);
  if (after !== undefined && !isEntry(kind.type)) {
    const branches = branchesOf(graph.nodes.get(after) ?? {});
    const branch = branches.find((one) => graph.from(after).every((edge) => edge.handle !== one.id)) ?? branches[0];
    if (branch) connect(doc, after, branch.id, id);
  }
  return id;
}

/** Puts a node in a container, or in none, where it is on the canvas. Gives how many edges that has cut. */
export function settle(doc: Data, id: string, containerId?: string): number {
  const graph = new Graph(doc);
  const node = graph.nodes.get(id);
  if (!node || isNote(node)) return 0;
  const stays = isMarker(node) || isEntry(typeOf(node)) || graph.parent(id) === containerId;
  if (stays) {
    makeRoom(doc, id);
    return 0;
  }
  const [at, container] = [graph.box(id), containerId === undefined ? undefined : graph.nodes.get(containerId)];
  const corner = container ? graph.box(idOf(container)) : { x: 0, y: 0 };
  for (const name of ["iteration_id", "loop_id"]) delete dataOf(node)[name];
  for (const name of ["parentId", "zIndex", "extent"]) delete node[name];
  Object.assign(dataOf(node), membership(container));
  if (container) Object.assign(node, { parentId: containerId, zIndex: INSIDE });
  move(node, { x: at.x - corner.x, y: at.y - corner.y });
  drop(doc, "edges", (edge) => asText(edge.source) === id || asText(edge.target) === id);
  // Dify wants a container to come before what is in it.
  const now = new Graph(doc);
  const depth = (one: unknown) => (isData(one) ? now.around(idOf(one)).length : 0);
  graphOf(doc).nodes = asList(graphOf(doc).nodes).toSorted((a, b) => depth(a) - depth(b));
  makeRoom(doc, id);
  return graph.edges.length - new Graph(doc).edges.length;
}

export function connect(doc: Data, source: string, handle: string, target: string) {
  const graph = new Graph(doc);
  if (graph.from(source).some((edge) => edge.handle === handle && edge.target === target)) return;
  const container = graph.nodes.get(graph.parent(source) ?? "");
  append(doc, "edges", {
    id: `${source}-${handle}-${target}-target`,
    type: "custom",
    source,
    sourceHandle: handle,
    target,
    targetHandle: "target",
    data: {
      sourceType: typeOf(graph.nodes.get(source)),
      targetType: typeOf(graph.nodes.get(target)),
      ...membership(container),
    },
    zIndex: container ? INSIDE : 0,
  });
}

/** Nodes by id, with all that is in them, and edges by key. */
export function remove(doc: Data, ids: string[]) {
  const graph = new Graph(doc);
  const chosen = new Set(ids.filter((id) => !isMarker(graph.nodes.get(id) ?? {})));
  const gone = new Set(
    [...graph.nodes.keys()].filter((id) => [id, ...graph.around(id)].some((one) => chosen.has(one))),
  );
  drop(doc, "nodes", (node) => gone.has(idOf(node)));
  drop(
    doc,
    "edges",
    (edge) => chosen.has(keyOf(edge)) || gone.has(asText(edge.source)) || gone.has(asText(edge.target)),
  );
}

/** A branch that goes takes its edges with it, and one that is renamed keeps them. */
export function configure(doc: Data, id: string, data: Data) {
  const node = findNode(doc, id) ?? {};
  const before = branchesOf(node).map((branch) => branch.id);
  const after = branchesOf({ ...node, data }).map((branch) => branch.id);
  // A name that is being typed may be empty, or another's, on its way. Its edges would then be lost among the others.
  const distinct = (ids: string[]) => new Set(ids.filter(Boolean)).size;
  if (before.length === after.length && distinct(after) < distinct(before)) return;
  node.data = data;
  drop(doc, "edges", (edge) => {
    const { source, handle } = endsOf(edge);
    if (source !== id || !before.includes(handle) || after.includes(handle)) return false;
    if (before.length === after.length) edge.sourceHandle = after[before.indexOf(handle)];
    return before.length !== after.length;
  });
}

export function duplicate(doc: Data, id: string): string {
  const node = parse<Data>(stringify(findNode(doc, id)));
  const { x, y } = positionOf(node);
  node.id = freeId(doc, typeOf(node) || "note").id;
  move(node, { x, y: y + new Graph(doc).size(id).height + 24 });
  append(doc, "nodes", node);
  makeRoom(doc, idOf(node));
  return idOf(node);
}
