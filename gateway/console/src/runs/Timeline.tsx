import { useVirtualizer } from "@tanstack/react-virtual";
import { type KeyboardEvent, useRef, useState } from "react";
import type { Graph } from "../graph/Graph";
import { NodeIcon } from "../graph/NodeIcon";
import { StepMeasures } from "../running/Measures";
import { whySkipped } from "../running/StepDetail";
import type { Step, Trace } from "../running/Trace";
import { Button } from "../ui/Button";
import { secondsOf } from "../ui/format";
import { STATUSES, StatusIcon } from "../ui/Status";

const ROW = 34;

export const roundOf = ({ round }: Step) => (round.length ? `round ${round.map((index) => index + 1).join(".")}` : "");

interface Props {
  trace: Trace;
  graph?: Graph;
  selected?: Step;
  onSelect: (step?: Step) => void;
}

/** Every step, with when it ran. Only the rows in view are drawn. */
export function Timeline({ trace, graph, selected, onSelect }: Props) {
  const list = useRef<HTMLDivElement>(null);
  const [search, setSearch] = useState("");
  const wanted = search.trim().toLowerCase();
  const matches = (step: Step) =>
    `${step.node.title} ${roundOf(step)} ${STATUSES[step.status].name}`.toLowerCase().includes(wanted);
  const steps = wanted ? trace.steps.filter(matches) : trace.steps;
  const rows = useVirtualizer({
    count: steps.length,
    getScrollElement: () => list.current,
    estimateSize: () => ROW,
    overscan: 10,
  });
  const share = (seconds: number) => `${(100 * seconds) / (trace.seconds || 1)}%`;

  function onKeyDown(event: KeyboardEvent) {
    const move = { ArrowDown: 1, ArrowUp: -1, PageDown: 20, PageUp: -20, End: steps.length, Home: -steps.length }[
      event.key
    ];
    if (event.key === "Escape") onSelect();
    if (!move) return;
    event.preventDefault();
    const index = Math.max(0, Math.min(steps.length - 1, (selected ? steps.indexOf(selected) : -1) + move));
    onSelect(steps[index]);
    rows.scrollToIndex(index);
  }

  return (
    <section className="timeline">
      <div className="row">
        <input
          type="search"
          aria-label="Find a step"
          placeholder="Find by title, round or status…"
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
        <Button look="quiet" aria-pressed={!selected} onClick={() => onSelect()}>
          The whole run
        </Button>
      </div>
      <div
        ref={list}
        className="scroll"
        role="listbox"
        aria-label="Steps"
        aria-activedescendant={selected?.key}
        tabIndex={0}
        onKeyDown={onKeyDown}
      >
        <div style={{ height: rows.getTotalSize() }}>
          {rows.getVirtualItems().map(({ index, start }) => {
            const step = steps[index] as Step;
            const seconds = step.outcome ? secondsOf(step.outcome.elapsed) : trace.seconds - step.start;
            return (
              // biome-ignore lint/a11y/useKeyWithClickEvents: The list has the keys.
              // biome-ignore lint/a11y/useFocusableInteractive: The list has the focus, as its rows come and go.
              <div
                key={step.key}
                id={step.key}
                role="option"
                aria-selected={step === selected}
                aria-posinset={index + 1}
                aria-setsize={steps.length}
                className="step"
                data-status={step.status}
                style={{ top: start, height: ROW }}
                onClick={() => onSelect(step)}
              >
                <span className="row" style={{ paddingLeft: 16 * step.round.length }}>
                  <NodeIcon type={step.node.type} />
                  <span className="clip">
                    {step.node.title} <small>{roundOf(step)}</small>
                  </span>
                </span>
                {step.skip ? (
                  <small className="clip">{whySkipped(step, trace, graph)}</small>
                ) : (
                  <span className="track">
                    <span style={{ left: share(step.start), width: share(seconds) }} />
                  </span>
                )}
                <StepMeasures step={step} />
                <StatusIcon status={step.status} />
              </div>
            );
          })}
        </div>
        {wanted && !steps.length && <p className="muted padded">No step matches.</p>}
      </div>
    </section>
  );
}
