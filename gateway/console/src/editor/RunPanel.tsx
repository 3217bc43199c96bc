import { useMutation } from "@tanstack/react-query";
import { ArrowUp, MessageSquareText, Play, RotateCcw, Square } from "lucide-react";
import { type KeyboardEvent, useState } from "react";
import { ApiError, path, post } from "../api/client";
import { asRows, asText, type Data, keyFor } from "../api/json";
import { useAction } from "../api/queries";
import { withField } from "../forms/schema";
import { dataOf, modeOf, nodesOf, typeOf } from "../graph/document";
import { Attach, Attached, InputField, uploader } from "../running/InputField";
import { useTrace } from "../running/useTrace";
import { Button } from "../ui/Button";
import { isChat } from "../ui/format";
import { Failure } from "../ui/Notice";
import { Empty } from "../ui/Page";
import { versionToRun } from "./saving";
import { sittingOf, updateSitting, useSitting } from "./sitting";
import { useEditor } from "./store";
import { Turn } from "./Turn";

function labelOf(variable: string) {
  const start = nodesOf(useEditor.getState().doc).find((node) => typeOf(node) === "start");
  return asText(asRows(dataOf(start).variables).find((row) => row.variable === variable)?.label);
}

/** Runs the document, or chats with it. */
export function RunPanel() {
  const [appId, check, chats] = [
    useEditor((state) => state.appId),
    useEditor((state) => state.check),
    useEditor((state) => isChat(modeOf(state.doc))),
  ];
  const { runs, conversationId, inputs } = useSitting();
  const [query, setQuery] = useState("");
  const [files, setFiles] = useState<Data[]>([]);
  const { trace, error } = useTrace(runs.at(-1));
  const isBusy = runs.length > 0 && !trace.isOver && !(error instanceof ApiError && error.status === 404);
  const upload = uploader(path`/apps/${appId}/files`);
  const stopping = useAction(() => post(path`/runs/${runs.at(-1) ?? ""}/stop`));
  const starting = useMutation({
    async mutationFn() {
      const request = { version_id: await versionToRun(), inputs, query, files, conversation_id: conversationId };
      const { run_id, conversation_id } = await post<{ run_id: string; conversation_id: string }>(
        path`/apps/${appId}/runs`,
        request,
      );
      updateSitting(appId, { runs: [...(chats ? runs : []), run_id], conversationId: conversation_id });
      setQuery("");
      setFiles([]);
    },
  });
  const canStart = !isBusy && !starting.isPending && (!chats || query.trim() !== "");

  /** Enter sends a message, and with Control it starts the run from any field. */
  function onKeyDown(event: KeyboardEvent<HTMLFormElement>) {
    const sends = event.ctrlKey || event.metaKey || (event.target as HTMLElement).matches(".composer textarea");
    if (event.key !== "Enter" || !sends || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    event.currentTarget.requestSubmit();
  }

  return (
    <form
      className="run-panel"
      aria-label="Run"
      onKeyDown={onKeyDown}
      onSubmit={(event) => {
        event.preventDefault();
        if (canStart) starting.mutate();
      }}
    >
      {check?.inputs?.length ? (
        <details className="more run-inputs" open>
          <summary>Inputs</summary>
          <div className="stack">
            {check.inputs.map((input) => (
              <InputField
                key={input.variable}
                input={{ ...input, label: labelOf(input.variable) }}
                upload={upload}
                value={inputs[keyFor(input.variable)]}
                onChange={(value) =>
                  updateSitting(appId, { inputs: withField(sittingOf(appId).inputs, keyFor(input.variable), value) })
                }
              />
            ))}
          </div>
        </details>
      ) : null}
      <div className="turns">
        {runs.length ? (
          <div className="stack padded">
            {runs.map((id) => (
              <Turn key={id} runId={id} isLast={id === runs.at(-1)} />
            ))}
          </div>
        ) : (
          <Empty icon={chats ? MessageSquareText : Play} title={chats ? "Say something" : "Try it"}>
            It runs with your edits. Those who call the app get them only when you publish.
          </Empty>
        )}
      </div>
      <div className="stack tight composing">
        <Failure error={starting.error} />
        <div className={chats ? "composer" : undefined}>
          {chats && (
            <textarea
              aria-label="Message"
              placeholder="Message"
              value={query}
              onChange={(event) => setQuery(event.target.value)}
            />
          )}
          <div className="chips">
            {check?.takes_files && (
              <Attach
                title="Attach files"
                multiple
                upload={upload}
                onUploaded={(more) => setFiles([...files, ...more])}
              />
            )}
            {chats && runs.length > 0 && (
              <Button
                icon={RotateCcw}
                title="New conversation"
                onClick={() => updateSitting(appId, { runs: [], conversationId: "" })}
              />
            )}
            <Attached files={files} onChange={setFiles} />
            <span className="grow" />
            {isBusy ? (
              <Button key="stop" icon={Square} busy={stopping.isPending} onClick={() => stopping.mutate()}>
                Stop
              </Button>
            ) : (
              <Button
                type="submit"
                look="primary"
                icon={chats ? ArrowUp : Play}
                busy={starting.isPending}
                disabled={!canStart}
              >
                {chats ? "Send" : "Start"}
              </Button>
            )}
          </div>
        </div>
      </div>
    </form>
  );
}
