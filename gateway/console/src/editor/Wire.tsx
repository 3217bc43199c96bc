import { BaseEdge, type EdgeProps, getBezierPath, getSmoothStepPath } from "@xyflow/react";
import { memo } from "react";
import { isMarker } from "../graph/document";
import { useActivity } from "./cards";
import { useEditor } from "./store";

/** An edge. It lights up once a run has taken it, and flows while the node after it works. */
export const Wire = memo((edge: EdgeProps) => {
  const [from, to] = [useActivity(edge.source), useActivity(edge.target)];
  const beginsRound = useEditor((state) => isMarker(state.graph.nodes.get(edge.source) ?? {}));
  const isTaken = beginsRound ? to?.runs : from?.taken.has(edge.sourceHandleId ?? "source");
  const isFlowing = to?.running && to.last.status !== "paused";
  const [path] = edge.targetX < edge.sourceX ? getSmoothStepPath({ ...edge, borderRadius: 12 }) : getBezierPath(edge);
  return <BaseEdge path={path} className={isTaken ? (isFlowing ? "taken flowing" : "taken") : undefined} />;
});
