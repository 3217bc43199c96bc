import { More } from "../forms/ObjectField";
import { Markdown } from "../ui/Markdown";
import { Values } from "../ui/Values";
import type { Trace } from "./Trace";

/** A run's text as it streams, and in the end a workflow's outputs. */
export function Result({ trace }: { trace: Trace }) {
  const { answer, files, ...others } = trace.totals?.outputs ?? {};
  const outputs =
    trace.run?.mode === "workflow" ? trace.totals?.outputs : { ...others, ...(String(files ?? "") && { files }) };
  // What a workflow streams is its outputs, and those that are not text read better as JSON.
  const isRepeated =
    trace.status === "succeeded" &&
    trace.run?.mode === "workflow" &&
    !Object.values(outputs ?? {}).some((one) => typeof one === "string");
  return (
    <>
      {trace.reasoning && (
        <More label="Reasoning">
          <Markdown text={trace.reasoning} />
        </More>
      )}
      {trace.text && !isRepeated && (
        <section aria-label="Answer">
          <Markdown text={trace.text} />
        </section>
      )}
      {trace.isOver && <Values title="Outputs" values={outputs} />}
    </>
  );
}
