import { ChevronRight, SquareArrowOutUpRight } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { asText } from "../api/json";
import { NodeIcon } from "../graph/NodeIcon";
import { LogTree } from "../running/LogTree";
import { RunMeasures, StepMeasures } from "../running/Measures";
import { Result } from "../running/Result";
import { useTrace } from "../running/useTrace";
import { Waits } from "../running/Waits";
import { count } from "../ui/format";
import { STATUSES, StatusIcon } from "../ui/Status";

const SHOWN_STEPS = 12;

/** One run, as it goes: the message, the latest steps, and the answer. */
export function Turn({ runId, isLast }: { runId: string; isLast: boolean }) {
  const { trace, error } = useTrace(runId);
  const [chosen, setChosen] = useState<boolean | null>(null);
  const [open, query, earlier] = [
    chosen ?? isLast,
    asText(trace.inputs["sys.query"]),
    trace.steps.length - SHOWN_STEPS,
  ];
  return (
    <article className="stack turn">
      {query && <p className="bubble">{query}</p>}
      <div className="card progress">
        <div className="row">
          <button type="button" className="line grow" aria-expanded={open} onClick={() => setChosen(!open)}>
            <StatusIcon status={trace.status} />
            <strong>{STATUSES[trace.status].name}</strong>
            <ChevronRight className="fold" />
            <RunMeasures trace={trace} />
          </button>
          <Link className="button quiet square" href={`/runs/${runId}`} title="Open the run" aria-label="Open the run">
            <SquareArrowOutUpRight />
          </Link>
        </div>
        {open && earlier > 0 && <small className="line">{count(earlier, "earlier step")}</small>}
        {open &&
          trace.steps.slice(-SHOWN_STEPS).map((step) => (
            <div key={step.key}>
              <div className="line" data-status={step.status}>
                <NodeIcon type={step.node.type} />
                <span className="clip">{step.node.title}</span>
                <StepMeasures step={step} />
                <StatusIcon status={step.status} />
              </div>
              <LogTree step={step} />
            </div>
          ))}
      </div>
      <Result trace={trace} />
      <Waits trace={trace} error={error} />
    </article>
  );
}
