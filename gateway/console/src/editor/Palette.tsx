import { useReactFlow } from "@xyflow/react";
import { useState } from "react";
import { usePalette } from "../api/queries";
import type { NodeType } from "../api/types";
import { modeOf, typeOf } from "../graph/document";
import { addAfter } from "../graph/edits";
import { NodeIcon } from "../graph/NodeIcon";
import { edit, select, useEditor } from "./store";
import { LEGIBLE } from "./Toolbar";

export const DRAGGED_TYPE = "application/x-tailrace-node";

/** Selects a node, and brings it into view if it is not. */
export function useReveal() {
  const flow = useReactFlow();
  return (id: string) => {
    select(id);
    const { x, y, width, height } = useEditor.getState().graph.box(id);
    const frame = document.querySelector(".canvas")?.getBoundingClientRect() ?? new DOMRect();
    const [near, far] = [
      flow.flowToScreenPosition({ x, y }),
      flow.flowToScreenPosition({ x: x + width, y: y + height }),
    ];
    const isSeen = near.x >= frame.left && near.y >= frame.top && far.x <= frame.right && far.y <= frame.bottom;
    const duration = matchMedia("(prefers-reduced-motion)").matches ? 0 : 200;
    if (!isSeen || flow.getZoom() < LEGIBLE)
      flow.setCenter(x + width / 2, y + height / 2, { zoom: Math.max(flow.getZoom(), LEGIBLE), duration });
  };
}

export function Palette() {
  const [search, setSearch] = useState("");
  const [mode, reveal] = [useEditor((state) => modeOf(state.doc)), useReveal()];
  const hasStart = useEditor((state) => [...state.graph.nodes.values()].some((node) => typeOf(node) === "start"));
  const kinds = (usePalette().data?.node_types ?? [])
    .filter((kind) => kind.group && (kind.mode || mode) === mode && !(kind.type === "start" && hasStart))
    .filter((kind) => `${kind.label} ${kind.type}`.toLowerCase().includes(search.trim().toLowerCase()));

  function add(kind: NodeType) {
    const { selected, graph } = useEditor.getState();
    reveal(
      edit((doc) =>
        addAfter(
          doc,
          kind,
          selected.find((id) => graph.nodes.has(id)),
        ),
      ),
    );
    setSearch("");
  }

  return (
    <aside className="palette" aria-label="Palette">
      <input
        type="search"
        aria-label="Add a node"
        aria-keyshortcuts="Control+K"
        placeholder="Add a node…"
        value={search}
        onChange={(event) => setSearch(event.target.value)}
        onKeyDown={(event) => event.key === "Enter" && !event.ctrlKey && search && kinds[0] && add(kinds[0])}
      />
      <div className="scroll">
        {[...Map.groupBy(kinds, (kind) => kind.group)].map(([group, members]) => (
          <section key={group}>
            <h3 className="eyebrow">{group}</h3>
            {members.map((kind) => (
              <button
                key={kind.type}
                type="button"
                className="line"
                title={kind.description}
                draggable
                onDragStart={(event) => event.dataTransfer.setData(DRAGGED_TYPE, kind.type)}
                onClick={() => add(kind)}
              >
                <NodeIcon type={kind.type} />
                {kind.label}
              </button>
            ))}
          </section>
        ))}
        {!kinds.length && <p className="muted padded">No node has that name.</p>}
      </div>
    </aside>
  );
}
