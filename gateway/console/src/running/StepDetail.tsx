import type { Graph } from "../graph/Graph";
import { Notice } from "../ui/Notice";
import { Values } from "../ui/Values";
import { LogTree } from "./LogTree";
import type { Step, Trace } from "./Trace";

export function whySkipped({ skip }: Step, trace: Trace, graph?: Graph) {
  if (!skip) return "";
  const cause = trace.nodes.get(skip.cause_node_id)?.last.node.title ?? skip.cause_node_id;
  const branch =
    graph?.branches(skip.cause_node_id).find(({ id }) => id === skip.cause_handle)?.label || skip.cause_handle;
  return branch ? `${cause} took the branch “${branch}”` : `the run began at ${cause}`;
}

export function StepDetail({ step, trace, graph }: { step: Step; trace: Trace; graph?: Graph }) {
  const { outcome, retries } = step;
  return (
    <>
      {step.skip && <Notice tone="info">Skipped, because {whySkipped(step, trace, graph)}.</Notice>}
      {outcome?.error && <Notice>{outcome.error}</Notice>}
      {step.logs.size > 0 && (
        <section>
          <h3 className="eyebrow">Agent log</h3>
          <LogTree step={step} unfolded />
        </section>
      )}
      <Values
        title="Failed attempts"
        values={Object.fromEntries(retries.map((one, index) => [`Attempt ${index + 1}`, one.error]))}
      />
      <Values title="Inputs" values={outcome?.inputs} />
      <Values title="Outputs" values={outcome?.outputs} />
      <Values title="Details" values={outcome?.details} />
      {!outcome && !step.skip && <p className="muted">Its inputs and outputs come when it has finished.</p>}
    </>
  );
}
