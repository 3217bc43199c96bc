import { Panel, useReactFlow } from "@xyflow/react";
import { Maximize, Network, Redo2, Undo2, ZoomIn, ZoomOut } from "lucide-react";
import { arrange } from "../graph/geometry";
import { Button } from "../ui/Button";
import { edit, redo, undo, useEditor } from "./store";

export const FIT = { maxZoom: 1, padding: "40px" } as const;
/** The least zoom at which titles can be read. */
export const LEGIBLE = 0.6;

export function Toolbar() {
  const flow = useReactFlow();
  const [canUndo, canRedo] = [
    useEditor((state) => state.past.length > 0),
    useEditor((state) => state.future.length > 0),
  ];

  function tidy() {
    edit(arrange);
    requestAnimationFrame(() => flow.fitView(FIT));
  }

  return (
    <Panel position="bottom-center" className="toolbar">
      <Button icon={Undo2} title="Undo" disabled={!canUndo} onClick={undo} />
      <Button icon={Redo2} title="Redo" disabled={!canRedo} onClick={redo} />
      <hr />
      <Button icon={ZoomOut} title="Zoom out" onClick={() => flow.zoomOut()} />
      <Button icon={ZoomIn} title="Zoom in" onClick={() => flow.zoomIn()} />
      <Button icon={Maximize} title="Show everything" onClick={() => flow.fitView(FIT)} />
      <hr />
      <Button icon={Network} look="quiet" onClick={tidy}>
        Tidy up
      </Button>
    </Panel>
  );
}
