import { count, duration, priceOf, secondsOf, tokensOf } from "../ui/format";
import type { Step, Trace } from "./Trace";

export function StepMeasures({ step: { outcome } }: { step: Step }) {
  const tokens = tokensOf(outcome?.usage);
  return (
    <small className="measures">
      {tokens > 0 && <span>{count(tokens, "token")}</span>}
      {outcome && <span>{duration(secondsOf(outcome.elapsed))}</span>}
    </small>
  );
}

export function RunMeasures({ trace, withPrice }: { trace: Trace; withPrice?: boolean }) {
  const price = priceOf(trace.totals?.usage);
  return (
    <small className="measures">
      <span>{count(trace.executed, "step")}</span>
      {trace.tokens > 0 && <span>{count(trace.tokens, "token")}</span>}
      {withPrice && price > 0 && <span>{price < 0.0001 ? "<$0.0001" : `$${price.toFixed(4)}`}</span>}
      {trace.isOver && <span>{duration(trace.seconds)}</span>}
    </small>
  );
}
