import { ReactFlowProvider } from "@xyflow/react";
import { Activity, useEffect } from "react";
import { usePalette } from "../api/queries";
import { hasGraph } from "../graph/document";
import { Boundary } from "../shell/Boundary";
import { Loaded } from "../ui/Page";
import { AppSettings } from "./AppSettings";
import { Canvas } from "./Canvas";
import { Findings } from "./Findings";
import { Inspector } from "./Inspector";
import { onKey } from "./keys";
import { Palette } from "./Palette";
import { RunPanel } from "./RunPanel";
import { useChecking } from "./saving";
import { showPanel, useEditor } from "./store";

/** Edits the document that is open in the store. */
export function Editor() {
  const palette = usePalette();
  const isGraph = useEditor((state) => hasGraph(state.doc));
  useChecking();
  useEffect(() => {
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  return (
    <Loaded query={palette}>{() => <div className="editor">{isGraph ? <WithGraph /> : <WithoutGraph />}</div>}</Loaded>
  );
}

function WithGraph() {
  const [panel, canRun] = [useEditor((state) => state.panel), useEditor((state) => Boolean(state.appId))];
  const id = useEditor(({ selected, graph }) =>
    selected.length === 1 ? selected.find((one) => graph.nodes.has(one)) : undefined,
  );
  const tab = (name: typeof panel, label: string, shortcut?: string) => (
    <button
      type="button"
      role="tab"
      aria-selected={panel === name}
      aria-keyshortcuts={shortcut}
      onClick={() => showPanel(name)}
    >
      {label}
    </button>
  );
  return (
    <ReactFlowProvider>
      <Palette />
      <Canvas />
      <aside className="panel">
        <div className="tabs" role="tablist">
          {tab("settings", id === undefined ? "App" : "Node", "Control+E")}
          {canRun && tab("run", "Run")}
        </div>
        {panel === "settings" && (
          <Boundary key={id}>
            <div className="scroll stack padded">{id === undefined ? <AppSettings /> : <Inspector id={id} />}</div>
            {/* Below the form, which would otherwise jump as they come and go. */}
            {id !== undefined && (
              <div className="stack tight findings">
                <Findings node={id} />
              </div>
            )}
          </Boundary>
        )}
        {/* It keeps what has been typed into it while a node is looked at. */}
        <Activity mode={panel === "run" ? "visible" : "hidden"}>
          <Boundary>
            <RunPanel />
          </Boundary>
        </Activity>
      </aside>
    </ReactFlowProvider>
  );
}

function WithoutGraph() {
  return (
    <>
      <div className="scroll">
        <div className="card stack padded sheet">
          <AppSettings />
        </div>
      </div>
      {useEditor((state) => state.appId) && (
        <aside className="panel">
          <RunPanel />
        </aside>
      )}
    </>
  );
}
