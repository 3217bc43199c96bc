import { Brain, ChevronRight, CircleDot, RotateCw, Wrench } from "lucide-react";
import { useState } from "react";
import type { Log } from "../api/events";
import { asData, asRows, asText, type Data } from "../api/json";
import { count, duration, secondsOf, tokensOf } from "../ui/format";
import { StatusIcon } from "../ui/Status";
import { Values } from "../ui/Values";
import { type Step, stateOf } from "./Trace";

const ICONS = { LOG_KIND_ROUND: RotateCw, LOG_KIND_THOUGHT: Brain, LOG_KIND_TOOL: Wrench };

/** What is worth reading in an entry. That of a round repeats what is under it. */
function contentOf({ kind, data, error }: Log): Data {
  const call = asData(data?.output);
  const calls = asRows(data?.tool_input).map(({ name, args }) => `${asText(name)} ${asText(args)}`);
  const shown = {
    LOG_KIND_ROUND: {},
    LOG_KIND_THOUGHT: { reasoning: data?.reasoning, said: data?.output, calls: calls.join("\n") },
    LOG_KIND_TOOL: { arguments: call.tool_call_input, result: error ? "" : call.tool_response },
  }[kind];
  return Object.fromEntries(
    Object.entries({ ...(shown ?? data), error }).filter(([, value]) => value != null && value !== ""),
  );
}

/** An agent's rounds, with the calls of models and tools in each. */
export function LogTree({ step, unfolded }: { step: Step; unfolded?: boolean }) {
  const under = Map.groupBy(step.logs.values(), (log) => log.parent_id);
  const branch = (id: string) =>
    under.has(id) && (
      <ul className="log" aria-label={id ? undefined : "Agent log"}>
        {under.get(id)?.map((log) => (
          <li key={log.id}>
            <Entry log={log} step={step} unfolded={unfolded} />
            {branch(log.id)}
          </li>
        ))}
      </ul>
    );
  return branch("");
}

function Entry({ log, step, unfolded = false }: { log: Log; step: Step; unfolded?: boolean }) {
  const [open, setOpen] = useState(unfolded);
  const [content, own, tokens] = [contentOf(log), stateOf(log.status), tokensOf(log.usage)];
  const status =
    own === "running" && step.status !== "running" ? (step.status === "paused" ? "paused" : "stopped") : own;
  const [Icon, hasContent] = [ICONS[log.kind as keyof typeof ICONS] ?? CircleDot, Object.keys(content).length > 0];
  return (
    <>
      <button
        type="button"
        className="line"
        disabled={!hasContent}
        aria-expanded={hasContent ? open : undefined}
        onClick={() => setOpen(!open)}
      >
        <Icon className="faint" />
        <span className="clip">{log.label}</span>
        {hasContent && <ChevronRight className="fold" />}
        <small className="measures">
          {tokens > 0 && <span>{count(tokens, "token")}</span>}
          {own !== "running" && <span>{duration(secondsOf(log.elapsed))}</span>}
        </small>
        <StatusIcon status={status} />
      </button>
      {open && <Values values={content} />}
    </>
  );
}
