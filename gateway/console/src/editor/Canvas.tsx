import "@xyflow/react/base.css";
import { Background, type Edge, MiniMap, type Node, type NodeChange, ReactFlow, useReactFlow } from "@xyflow/react";
import { type DragEvent, useMemo, useState } from "react";
import { usePalette } from "../api/queries";
import {
  findNode,
  isContainer,
  isEntry,
  isMarker,
  isNote,
  type Point,
  positionOf,
  titleOf,
  typeOf,
} from "../graph/document";
import { addNode, connect, settle } from "../graph/edits";
import { CARD, type Graph } from "../graph/Graph";
import { move, resize } from "../graph/geometry";
import { count } from "../ui/format";
import { toast } from "../ui/Toasts";
import { Card, Container, Marker, Note } from "./cards";
import { DRAGGED_TYPE } from "./Palette";
import { beginDrag, edit, endGroup, select, showPanel, useEditor } from "./store";
import { FIT, LEGIBLE, Toolbar } from "./Toolbar";
import { Wire } from "./Wire";

const nodeTypes = { card: Card, container: Container, marker: Marker, note: Note };
const edgeTypes = { wire: Wire };
const NO_DATA = {};
const FEW = 8;
const MAP = { width: 150, height: 90 };

/** All of a small graph, and the beginning of one that could not be read whole. */
function firstView(graph: Graph) {
  const entry = [...graph.nodes].find(([, node]) => isEntry(typeOf(node)))?.[0];
  if (graph.nodes.size <= FEW || entry === undefined) return FIT;
  const [from, reach] = [graph.box(entry), 3.2 * CARD.width];
  const isNear = ({ x, y }: Point) => x >= from.x && x - from.x < reach && Math.abs(y - from.y) < reach / 2;
  const nodes = [...graph.nodes.keys()].filter((id) => isNear(graph.box(id))).map((id) => ({ id }));
  return { ...FIT, minZoom: LEGIBLE, nodes };
}

/** A container must come before what is in it. Each card reads its own node from the store. */
function flowNodes(graph: Graph): Node[] {
  return [...graph.nodes]
    .sort(([a], [b]) => graph.around(a).length - graph.around(b).length)
    .map(([id, node]) => ({
      id,
      type: isNote(node) ? "note" : isMarker(node) ? "marker" : isContainer(node) ? "container" : "card",
      data: NO_DATA,
      position: positionOf(node),
      parentId: graph.parent(id),
      ...graph.size(id),
      measured: graph.size(id),
      ariaLabel: titleOf(node),
    }));
}

function flowEdges(graph: Graph): Edge[] {
  return graph.edges.map(({ key, source, handle, target }) => ({
    id: key,
    type: "wire",
    source,
    sourceHandle: handle,
    target,
  }));
}

function applySelection(changes: { id: string; selected: boolean }[]) {
  if (!changes.length) return;
  const selected = new Set(useEditor.getState().selected);
  for (const change of changes) selected[change.selected ? "add" : "delete"](change.id);
  useEditor.setState({ selected: [...selected] });
}

function applyChanges(changes: NodeChange[]) {
  applySelection(changes.filter((change) => change.type === "select"));
  edit((doc) => {
    for (const change of changes) {
      if (change.type === "position" && change.position) move(findNode(doc, change.id) ?? {}, change.position);
      if (change.type === "dimensions" && change.resizing && change.dimensions)
        resize(findNode(doc, change.id) ?? {}, change.dimensions);
    }
  }, "move");
}

/** What is dropped in a container goes into it, and what is dropped outside leaves it. */
function settleDragged(nodes: Node[]) {
  const { graph } = useEditor.getState();
  const ids = nodes.map((node) => node.id);
  const containerOf = (id: string) => {
    const { x, y } = graph.box(id);
    return graph.containerAt({ x: x + CARD.width / 2, y: y + CARD.height / 2 }, ids);
  };
  const outermost = ids.filter((id) => !graph.around(id).some((one) => ids.includes(one)));
  const cut = edit((doc) => outermost.reduce((sum, id) => sum + settle(doc, id, containerOf(id)), 0));
  endGroup();
  if (cut) toast(`${count(cut, "edge")} removed, as none can cross a container's border`);
}

export function Canvas() {
  const [graph, selected] = [useEditor((state) => state.graph), new Set(useEditor((state) => state.selected))];
  const [flow, kinds] = [useReactFlow(), usePalette().data?.node_types];
  // React Flow draws again only those that are new objects.
  const [nodes, edges] = useMemo(() => [flowNodes(graph), flowEdges(graph)], [graph]);
  const mark = <T extends Node | Edge>(one: T) => (selected.has(one.id) ? { ...one, selected: true } : one);
  const [view] = useState(() => firstView(graph));

  function onDrop(event: DragEvent) {
    const kind = kinds?.find((one) => one.type === event.dataTransfer.getData(DRAGGED_TYPE));
    if (!kind) return;
    const point = flow.screenToFlowPosition({ x: event.clientX, y: event.clientY });
    const at = { x: point.x - CARD.width / 2, y: point.y - CARD.height / 2 };
    select(edit((doc) => addNode(doc, kind, at, isEntry(kind.type) ? undefined : graph.containerAt(point))));
  }

  return (
    <div className="canvas">
      <ReactFlow
        nodes={nodes.map(mark)}
        edges={edges.map(mark)}
        nodeTypes={nodeTypes}
        edgeTypes={edgeTypes}
        onNodesChange={(changes) => applyChanges(changes.toArray())}
        onEdgesChange={(changes) => applySelection(changes.getByType("select"))}
        onNodeClick={() => showPanel("settings")}
        onNodeDragStart={beginDrag}
        onNodeDragStop={(_event, _node, nodes) => settleDragged(nodes)}
        onConnect={({ source, sourceHandle, target }) =>
          edit((doc) => connect(doc, source, sourceHandle ?? "source", target))
        }
        isValidConnection={({ source, target }) => graph.canConnect(source, target)}
        onDragOver={(event) => event.preventDefault()}
        onDrop={onDrop}
        deleteKeyCode={null}
        connectionRadius={36}
        elevateNodesOnSelect={false}
        minZoom={0.1}
        maxZoom={1.5}
        panOnScroll
        fitView
        fitViewOptions={view}
      >
        <Background gap={20} size={1.4} />
        <Toolbar />
        {graph.nodes.size > FEW && <MiniMap pannable position="top-left" style={MAP} />}
      </ReactFlow>
    </div>
  );
}
