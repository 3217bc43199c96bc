/** Edits of where nodes are. Each changes the draft that it is given. */
import dagre from "@dagrejs/dagre";
import { type Data, isData } from "../api/json";
import { dataOf, isContainer, isNote, nodesOf, type Point, positionOf, type Size } from "./document";
import { CONTAINER, Graph } from "./Graph";

export function move(node: Data, { x, y }: Point) {
  node.position = { x: Math.round(x), y: Math.round(y) };
}

/** Dify keeps a container's size in two places. */
export function resize(node: Data, { width, height }: Size) {
  for (const holder of [node, dataOf(node)])
    Object.assign(holder, { width: Math.round(width), height: Math.round(height) });
}

/** Grows the containers around a node until it is inside them. */
export function makeRoom(doc: Data, id: string) {
  const graph = new Graph(doc);
  let inner = id;
  for (const outer of graph.around(id)) {
    const [node = {}, container = {}] = [graph.nodes.get(inner), graph.nodes.get(outer)];
    const [at, size, room] = [positionOf(node), graph.size(inner), graph.size(outer)];
    const [x, y] = [Math.max(at.x, CONTAINER.padding), Math.max(at.y, CONTAINER.top)];
    move(node, { x, y });
    resize(container, {
      width: Math.max(room.width, x + size.width + CONTAINER.padding),
      height: Math.max(room.height, y + size.height + CONTAINER.padding),
    });
    inner = outer;
  }
}

/** Files that no editor wrote have no positions. */
export const isPlaced = (doc: Data) => nodesOf(doc).every((node) => isData(node.position));

/** Lays the graph out from left to right, with the notes in a row above it. */
export function arrange(doc: Data) {
  const graph = new Graph(doc);
  arrangeInside(graph, undefined, { x: 0, y: 0 });
  let x = 0;
  for (const [id, node] of graph.nodes) {
    if (!isNote(node)) continue;
    const { width, height } = graph.size(id);
    move(node, { x, y: -height - 40 });
    x += width + 24;
  }
}

function arrangeInside(graph: Graph, container: string | undefined, corner: Point): Size {
  const members = graph.members(container).filter((id) => !isNote(graph.nodes.get(id) ?? {}));
  const layout = new dagre.graphlib.Graph().setGraph({ rankdir: "LR", nodesep: 32, ranksep: 56 });
  for (const id of members) {
    const node = graph.nodes.get(id);
    if (node && isContainer(node)) {
      const { width, height } = arrangeInside(graph, id, { x: CONTAINER.padding, y: CONTAINER.top });
      resize(node, {
        width: Math.max(width + 2 * CONTAINER.padding, 300),
        height: height + CONTAINER.top + CONTAINER.padding,
      });
    }
    layout.setNode(`#${id}`, graph.size(id));
  }
  for (const id of members) {
    // Dagre puts the first edge lowest.
    const order = graph
      .branches(id)
      .map((branch) => branch.id)
      .reverse();
    for (const { target } of graph.from(id).toSorted((a, b) => order.indexOf(a.handle) - order.indexOf(b.handle))) {
      if (layout.hasNode(`#${target}`)) layout.setEdge(`#${id}`, `#${target}`, {});
    }
  }
  if (!members.length) return { width: 0, height: 0 };
  dagre.layout(layout);
  for (const id of members) {
    const { x = 0, y = 0, width, height } = layout.node(`#${id}`);
    move(graph.nodes.get(id) ?? {}, { x: corner.x + x - width / 2, y: corner.y + y - height / 2 });
  }
  const { width = 0, height = 0 } = layout.graph();
  return { width, height };
}
