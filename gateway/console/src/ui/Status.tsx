import { CircleCheck, CircleMinus, CirclePause, CircleStop, CircleX, LoaderCircle, TriangleAlert } from "lucide-react";

export const STATUSES = {
  running: { icon: LoaderCircle, name: "Running" },
  paused: { icon: CirclePause, name: "Waiting" },
  succeeded: { icon: CircleCheck, name: "Succeeded" },
  "partial-succeeded": { icon: TriangleAlert, name: "Recovered" },
  failed: { icon: CircleX, name: "Failed" },
  stopped: { icon: CircleStop, name: "Stopped" },
  skipped: { icon: CircleMinus, name: "Skipped" },
};

export type State = keyof typeof STATUSES;

export function StatusIcon({ status }: { status: State }) {
  const { icon: Icon, name } = STATUSES[status];
  return (
    <Icon
      role="img"
      aria-label={name}
      className={`status-icon ${status === "running" ? "spin" : ""}`}
      data-status={status}
    />
  );
}

export const Status = ({ status, children }: { status: State; children?: string }) => (
  <span className="badge status" data-status={status}>
    <span aria-hidden>
      <StatusIcon status={status} />
    </span>
    {children ?? STATUSES[status].name}
  </span>
);
