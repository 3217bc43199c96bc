/** The nodes on the canvas. */
import { Handle, type NodeProps, NodeResizeControl, Position, useUpdateNodeInternals } from "@xyflow/react";
import { CircleAlert, Play, TriangleAlert } from "lucide-react";
import { memo, useEffect, useRef } from "react";
import { usePalette } from "../api/queries";
import { type Branch, dataOf, isEntry, titleOf, typeOf } from "../graph/document";
import { NodeIcon } from "../graph/NodeIcon";
import { noteText } from "../graph/notes";
import { summaryOf } from "../graph/summaries";
import { useTrace } from "../running/useTrace";
import { duration, secondsOf } from "../ui/format";
import { StatusIcon } from "../ui/Status";
import { findingsOf } from "./Findings";
import { useLastRun } from "./sitting";
import { beginDrag, endGroup, useEditor } from "./store";

const useNode = (id: string) => useEditor((state) => state.graph.nodes.get(id)) ?? {};

/** In the last run from this editor. */
export const useActivity = (id: string) => useTrace(useLastRun()).trace.nodes.get(id);

function Frame({ id, className }: { id: string; className: string }) {
  const [node, activity, graph] = [useNode(id), useActivity(id), useEditor((state) => state.graph)];
  const findings = findingsOf(
    useEditor((state) => state.check),
    id,
  );
  const isBlocked = findings.some((one) => one.tone === "danger");
  const kind = usePalette().data?.node_types.find((one) => one.type === typeOf(node));
  const about = kind?.label === titleOf(node) ? kind.description : kind?.label;
  const status = activity?.running && activity.last.status !== "paused" ? "running" : activity?.last.status;
  const [elapsed, Flag] = [activity?.last.outcome?.elapsed, isBlocked ? CircleAlert : TriangleAlert];
  return (
    <div className={className} data-status={status}>
      <header>
        <NodeIcon type={typeOf(node)} />
        <div className="grow">
          <strong className="clip">{titleOf(node)}</strong>
          <small className="clip">{summaryOf(node) || about || typeOf(node)}</small>
        </div>
        {findings.length > 0 && (
          <span
            className={isBlocked ? "flag danger" : "flag warning"}
            title={findings.map((one) => one.message).join("\n")}
          >
            <Flag role="img" aria-label={findings[0]?.message} />
          </span>
        )}
        {status && <StatusIcon status={status} />}
        <Handle
          type="target"
          position={Position.Left}
          isConnectable={!isEntry(typeOf(node))}
          className={isEntry(typeOf(node)) ? "absent" : undefined}
        />
        <Exits id={id} branches={graph.branches(id).filter((branch) => !branch.label)} />
      </header>
      <Exits id={id} branches={graph.branches(id).filter((branch) => branch.label)} />
      {activity && activity.runs > 0 && (
        <small className="tally">
          {activity.runs > 1 ? `×${activity.runs.toLocaleString("en")}` : elapsed && duration(secondsOf(elapsed))}
        </small>
      )}
    </div>
  );
}

function Exits({ id, branches }: { id: string; branches: Branch[] }) {
  const [measure, names] = [useUpdateNodeInternals(), branches.map((branch) => branch.id).join()];
  const measured = useRef(names); // React Flow measures the handles that a node begins with.
  useEffect(() => {
    if (measured.current !== names) measure(id);
    measured.current = names;
  }, [measure, id, names]);
  return branches.map((branch) => {
    const handle = <Handle key={branch.id} id={branch.id} type="source" position={Position.Right} />;
    return branch.label ? (
      <div key={branch.id} className="branch">
        <span className="clip">{branch.label}</span>
        {handle}
      </div>
    ) : (
      handle
    );
  });
}

export const Card = memo(({ id }: NodeProps) => <Frame id={id} className="node" />);

export const Container = memo(({ id }: NodeProps) => (
  <>
    <Frame id={id} className="node container" />
    <NodeResizeControl
      className="grip"
      autoScale={false}
      minWidth={300}
      minHeight={150}
      onResizeStart={beginDrag}
      onResizeEnd={endGroup}
    />
  </>
));

export const Marker = memo(() => (
  <div className="marker" title="Each round begins here">
    <Play />
    <Handle type="target" position={Position.Left} isConnectable={false} className="absent" />
    <Handle id="source" type="source" position={Position.Right} />
  </div>
));

export const Note = memo(({ id }: NodeProps) => <div className="note">{noteText(dataOf(useNode(id)).text)}</div>);
