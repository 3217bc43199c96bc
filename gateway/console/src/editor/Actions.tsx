import { CircleAlert, CircleCheck, Play, TriangleAlert } from "lucide-react";
import { useState } from "react";
import { flushSync } from "react-dom";
import { ApiError } from "../api/client";
import { useAction } from "../api/queries";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { count } from "../ui/format";
import { findingsOf } from "./Findings";
import { publish } from "./saving";
import { select, showPanel, useEditor, useIsPublished } from "./store";

export function Verdict() {
  const check = useEditor((state) => state.check);
  const findings = findingsOf(check);
  const blocking = findings.filter((one) => one.tone === "danger").length;
  const [icon, tone, text] = blocking
    ? [CircleAlert, "danger", count(blocking, "problem")]
    : findings.length
      ? [TriangleAlert, "warning", count(findings.length, "warning")]
      : [CircleCheck, "good", "Ready to run"];
  return (
    check && (
      <Button look="quiet" className={`verdict-${tone}`} icon={icon} onClick={() => select()}>
        {text}
      </Button>
    )
  );
}

/** It runs at once if nothing is asked of the person, and otherwise leads to the first field. */
function run() {
  flushSync(() => showPanel("run"));
  const form = document.querySelector<HTMLFormElement>(".run-panel");
  const field = form?.querySelector<HTMLElement>(
    ".composer textarea, .run-inputs :is(input:not([hidden]), textarea, select, button)",
  );
  if (field) field.focus();
  else form?.requestSubmit();
}

export function Actions({ onDiscard, onPublished }: { onDiscard: () => Promise<unknown>; onPublished: () => void }) {
  const isPublished = useIsPublished();
  const [asking, setAsking] = useState<"discard" | "overwrite" | null>(null);
  const publishing = useAction(() =>
    publish().then(onPublished, (error) => {
      if (!(error instanceof ApiError && error.code === "app_changed")) throw error;
      setAsking("overwrite");
    }),
  );
  return (
    <>
      <Verdict />
      {!isPublished && (
        <Button look="quiet" onClick={() => setAsking("discard")}>
          Discard
        </Button>
      )}
      <Button icon={Play} aria-keyshortcuts="Control+Enter" onClick={run}>
        Run
      </Button>
      <Button
        look={isPublished ? "plain" : "primary"}
        aria-keyshortcuts="Control+S"
        disabled={isPublished}
        busy={publishing.isPending}
        onClick={() => publishing.mutate()}
      >
        {isPublished ? "Published" : "Publish"}
      </Button>
      {asking === "discard" && (
        <Dialog title="Discard your edits?" verb="Discard" danger act={onDiscard} onClose={() => setAsking(null)}>
          <p>The editor goes back to the published version. Edits that you have run stay among the versions.</p>
        </Dialog>
      )}
      {asking === "overwrite" && (
        <Dialog
          title="The app has changed"
          verb="Publish anyway"
          danger
          act={() => publish(true).then(onPublished)}
          onClose={() => setAsking(null)}
        >
          <p>
            Another version was published since you opened this one. Yours would take its place, without its changes.
          </p>
        </Dialog>
      )}
    </>
  );
}
