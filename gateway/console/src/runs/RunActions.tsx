import { FlaskConical, GitFork, RotateCw, Square } from "lucide-react";
import { Link, useLocation } from "wouter";
import { call, path, post } from "../api/client";
import type { Run } from "../api/events";
import { useAction } from "../api/queries";
import type { Trace } from "../running/Trace";
import { Button } from "../ui/Button";
import { download } from "../ui/download";
import { shortId } from "../ui/format";
import { toast } from "../ui/Toasts";

export function RunActions({ run, trace, onFork }: { run: Run; trace: Trace; onFork: () => void }) {
  const [[, navigate], route] = [useLocation(), path`/runs/${run.id}`];
  const stopping = useAction(() => post(`${route}/stop`));
  const retrying = useAction(async () =>
    navigate(`/runs/${(await post<{ run_id: string }>(`${route}/retry`)).run_id}`),
  );
  const saving = useAction(async () => {
    download(`${shortId(run.id)}.test.yml`, (await call<{ case: string }>("GET", `${route}/case`)).case);
    toast("Saved. Put it beside the app's file, and run tailrace test.");
  });
  return (
    <>
      <Link className="button quiet" href={`/apps/${run.app_id}?version=${run.version_id}`}>
        Open its version
      </Link>
      <Button icon={FlaskConical} disabled={!trace.isOver} busy={saving.isPending} onClick={() => saving.mutate()}>
        Save as test
      </Button>
      <Button icon={GitFork} onClick={onFork}>
        Fork
      </Button>
      {!trace.isOver && (
        <Button icon={Square} busy={stopping.isPending} onClick={() => stopping.mutate()}>
          Stop
        </Button>
      )}
      {["failed", "stopped"].includes(trace.status) && (
        <Button look="primary" icon={RotateCw} busy={retrying.isPending} onClick={() => retrying.mutate()}>
          Retry
        </Button>
      )}
    </>
  );
}
