import { useQuery } from "@tanstack/react-query";
import { GitFork } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { path } from "../api/client";
import type { Run } from "../api/events";
import type { Data } from "../api/json";
import { getting, useApps } from "../api/queries";
import { Graph } from "../graph/Graph";
import { NodeIcon } from "../graph/NodeIcon";
import { RunMeasures, StepMeasures } from "../running/Measures";
import { Result } from "../running/Result";
import { StepDetail } from "../running/StepDetail";
import type { Step } from "../running/Trace";
import { type Following, useTrace } from "../running/useTrace";
import { Waits } from "../running/Waits";
import { Button } from "../ui/Button";
import { shortId, when } from "../ui/format";
import { Loading, Unloaded } from "../ui/Page";
import { Status } from "../ui/Status";
import { Values } from "../ui/Values";
import { Fork } from "./Fork";
import { RunActions } from "./RunActions";
import { roundOf, Timeline } from "./Timeline";

export function RunPage({ id }: { id: string }) {
  const following = useTrace(id);
  if (following.trace.run) return <Followed {...following} run={following.trace.run} />;
  return following.error ? <Unloaded error={following.error} /> : <Loading />;
}

const graphOf = ({ document }: { document: Data }) => new Graph(document);

function Followed({ run, trace, error }: Following & { run: Run }) {
  const [step, setStep] = useState<Step>();
  const [forking, setForking] = useState<{ at?: Step } | null>(null);
  const name = useApps().data?.apps.find((app) => app.id === run.app_id)?.name ?? "App";
  const route = path`/apps/${run.app_id}/document?version_id=${run.version_id}`;
  const graph = useQuery({ ...getting<{ document: Data }>(route), select: graphOf, staleTime: "static" }).data;
  return (
    <>
      <title>{`Run of ${name} · Tailrace`}</title>
      <header className="bar">
        <h1 className="clip">
          <Link href={`/apps/${run.app_id}/runs`}>{name}</Link> <span className="faint">/</span>{" "}
          <code title={run.id}>{shortId(run.id)}</code>
        </h1>
        <Status status={trace.status} />
        <RunMeasures trace={trace} withPrice />
        <span className="grow" />
        <RunActions run={run} trace={trace} onFork={() => setForking({})} />
      </header>
      <div className="run">
        <Timeline trace={trace} graph={graph} selected={step} onSelect={setStep} />
        <section key={step?.key} className="scroll stack padded detail" aria-label="Detail">
          {step ? (
            <>
              <header className="row">
                <NodeIcon type={step.node.type} />
                <h2 className="clip">
                  {step.node.title} <small>{roundOf(step)}</small>
                </h2>
                <Status status={step.status} />
                <StepMeasures step={step} />
                {!step.skip && (
                  <Button icon={GitFork} onClick={() => setForking({ at: step })}>
                    Fork here
                  </Button>
                )}
              </header>
              <StepDetail step={step} trace={trace} graph={graph} />
            </>
          ) : (
            <>
              <header>
                <h2>The whole run</h2>
                <small>
                  Started by {run.user}, {when(run.create_time)}
                </small>
              </header>
              <Waits trace={trace} error={error} />
              <Result trace={trace} />
              <Values title="Inputs" values={trace.inputs} />
            </>
          )}
        </section>
      </div>
      {forking && <Fork run={run} given={trace.inputs} at={forking.at?.node} onClose={() => setForking(null)} />}
    </>
  );
}
