import type { Data } from "../api/json";
import {
  type Box,
  type Branch,
  branchesOf,
  dataOf,
  edgesOf,
  endsOf,
  idOf,
  isContainer,
  isMarker,
  isNote,
  keyOf,
  nodesOf,
  type Point,
  positionOf,
  type Size,
} from "./document";

export const CARD = { width: 240, height: 58, branch: 24 };
export const CONTAINER = { width: 420, height: 200, top: 68, padding: 24 };

/** How the nodes of a document lie, and how they are joined. It holds until the document is changed. */
export class Graph {
  readonly nodes: Map<string, Data>;
  readonly edges: (ReturnType<typeof endsOf> & { key: string })[];
  readonly #from: Map<string, Graph["edges"]>;
  readonly #to: Map<string, Graph["edges"]>;

  constructor(doc: Data) {
    this.nodes = new Map(nodesOf(doc).map((node) => [idOf(node), node]));
    const edges = new Map(edgesOf(doc).map((edge) => [keyOf(edge), { ...endsOf(edge), key: keyOf(edge) }]));
    this.edges = [...edges.values()].filter((edge) => this.nodes.has(edge.source) && this.nodes.has(edge.target));
    this.#from = Map.groupBy(this.edges, (edge) => edge.source);
    this.#to = Map.groupBy(this.edges, (edge) => edge.target);
  }

  /** The containers around a node, innermost first. */
  around(id: string): string[] {
    const found: string[] = [];
    for (let node = this.nodes.get(id); node; ) {
      const next = String(node.parentId || dataOf(node).iteration_id || dataOf(node).loop_id || "");
      node = this.nodes.get(next);
      if (!isContainer(node)) break;
      if (next === id || found.includes(next)) return []; // A file may put containers inside each other.
      found.push(next);
    }
    return found;
  }

  parent = (id: string): string | undefined => this.around(id)[0];

  members = (container?: string) => [...this.nodes.keys()].filter((id) => this.parent(id) === container);

  from = (id: string) => this.#from.get(id) ?? [];

  /** All that lead to any of these, nearest first. */
  upstream(...ids: string[]): string[] {
    const found = new Set(ids);
    for (const id of found) for (const edge of this.#to.get(id) ?? []) found.add(edge.source);
    return [...found].slice(ids.length);
  }

  canConnect = (source: string, target: string) =>
    source !== target && this.parent(source) === this.parent(target) && !this.upstream(source).includes(target);

  /** With those that only its edges name, so that every edge can be seen. */
  branches(id: string): Branch[] {
    const own = branchesOf(this.nodes.get(id) ?? {});
    const stray = this.from(id).map(({ handle }) => ({ id: handle, label: handle === "source" ? "" : handle }));
    return [...own, ...stray].filter((one, index, all) => all.findIndex(({ id }) => id === one.id) === index);
  }

  size(id: string): Size {
    const node = this.nodes.get(id) ?? {};
    if (isMarker(node)) return { width: 44, height: 44 };
    if (isContainer(node) || isNote(node)) {
      const stated = (name: keyof Size) => Number(node[name] ?? dataOf(node)[name]) || CONTAINER[name];
      return { width: stated("width"), height: stated("height") };
    }
    const rows = this.branches(id).filter((branch) => branch.label).length;
    return { width: CARD.width, height: CARD.height + (rows && rows * CARD.branch + 8) };
  }

  /** On the canvas. A node's own position is within its container. */
  box(id: string): Box {
    const steps = [id, ...this.around(id)].map((one) => positionOf(this.nodes.get(one) ?? {}));
    const sum = (axis: keyof Point) => steps.reduce((total, step) => total + step[axis], 0);
    return { x: sum("x"), y: sum("y"), ...this.size(id) };
  }

  /** The innermost container at a point, other than those that are being moved and what is in them. */
  containerAt({ x, y }: Point, moving: string[] = []): string | undefined {
    return [...this.nodes.keys()]
      .filter((id) => isContainer(this.nodes.get(id)) && ![id, ...this.around(id)].some((one) => moving.includes(one)))
      .sort((a, b) => this.around(b).length - this.around(a).length)
      .find((id) => {
        const box = this.box(id);
        return x >= box.x && x <= box.x + box.width && y >= box.y && y <= box.y + box.height;
      });
  }
}
