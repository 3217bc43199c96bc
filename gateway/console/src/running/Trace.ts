import type { Execution, Followed, Form, Log, Node, Outcome, Run, RunEvent, Skip, Totals } from "../api/events";
import { asText, type Data } from "../api/json";
import { secondsOf, tokensOf } from "../ui/format";
import type { State } from "../ui/Status";

/** One node in one round. */
export interface Step {
  key: string;
  node: Node;
  round: number[];
  status: State;
  /** In seconds since the run began. */
  start: number;
  outcome?: Outcome;
  /** The attempts that failed before it. */
  retries: Outcome[];
  logs: Map<string, Log>;
  skip?: Skip;
}

/** What a node has done in all its rounds. */
export interface Activity {
  last: Step;
  runs: number;
  running: number;
  taken: Set<string>;
}

export const stateOf = (status: string): State =>
  status === "STATUS_UNSPECIFIED"
    ? "running"
    : (status.slice("STATUS_".length).toLowerCase().replace("_", "-") as State);

const CHOICES: Record<string, string> = {
  "if-else": "selected_case_id",
  "question-classifier": "class_id",
  "human-input": "__action_id",
};

function branchTaken(node: Node, outcome: Outcome, strategy: string) {
  if (strategy === "fail-branch") return strategy;
  const choice = CHOICES[node.type];
  return choice ? asText(outcome.outputs?.[choice]) || "__timeout" : "source";
}

/** All that a run's events have told. Each event takes the same time, however long the run is. */
export class Trace {
  run?: Run;
  status: State = "running";
  inputs: Data = {};
  totals?: Totals;
  error = "";
  /** Why it waits for the operator's approval. */
  hold = "";
  text = "";
  reasoning = "";
  tokens = 0;
  seconds = 0;
  readonly steps: Step[] = [];
  readonly nodes = new Map<string, Activity>();
  /** The open ones, by the execution that waits. */
  readonly forms = new Map<string, Form>();
  readonly #executions = new Map<string, Step>();
  #began = 0;

  /** How many steps were not skipped. */
  get executed() {
    return this.#executions.size;
  }

  get isOver() {
    return this.status !== "running" && this.status !== "paused";
  }

  take({ run, events }: Followed) {
    if (run) [this.run, this.#began] = [run, Date.parse(run.create_time)];
    for (const event of events) {
      this.#takeOfRun(event);
      this.#takeOfNode(event);
    }
  }

  #takeOfRun(event: RunEvent) {
    if (event.run_started) this.inputs = event.run_started.inputs;
    if (event.text_chunk) this.text += event.text_chunk.text;
    if (event.text_replaced) this.text = event.text_replaced.text;
    if (event.reasoning_chunk) this.reasoning += event.reasoning_chunk.text;
    if (event.run_resumed) [this.status, this.hold] = ["running", ""];
    if (event.run_paused) {
      [this.status, this.hold] = ["paused", event.run_paused.hold];
      this.#total(event.run_paused);
      for (const { execution, form } of event.run_paused.forms) this.#ask(execution, form);
    }
    if (event.run_finished) {
      [this.status, this.error, this.hold] = [stateOf(event.run_finished.status), event.run_finished.error, ""];
      this.#total(event.run_finished);
    }
  }

  #takeOfNode({ id, node_started, node_finished, node_retried, node_skipped, form_requested, agent_logged }: RunEvent) {
    if (node_started) {
      const { execution } = node_started;
      const step = this.#add(
        execution.id,
        execution,
        "running",
        (Date.parse(execution.start_time) - this.#began) / 1000,
      );
      this.#executions.set(execution.id, step);
    }
    if (node_skipped) this.#add(id, node_skipped, "skipped", this.seconds).skip = node_skipped;
    if (node_retried) this.#executions.get(node_retried.execution.id)?.retries.push(node_retried.outcome);
    if (form_requested) this.#ask(form_requested.execution, form_requested.form);
    if (agent_logged) this.#goOn(agent_logged.execution, "running")?.logs.set(agent_logged.id, agent_logged);
    if (node_finished) this.#finish(node_finished);
  }

  #add(key: string, { node, round }: Execution | Skip, status: State, start: number) {
    const step: Step = { key, node, round: round.map(Number), status, start, retries: [], logs: new Map() };
    const activity = this.nodes.get(node.id) ?? { last: step, runs: 0, running: 0, taken: new Set() };
    if (status === "running")
      Object.assign(activity, { last: step, runs: activity.runs + 1, running: activity.running + 1 });
    this.nodes.set(node.id, activity);
    this.steps.push(step);
    this.seconds = Math.max(this.seconds, start);
    return step;
  }

  #finish({ execution, status, outcome, error_strategy }: NonNullable<RunEvent["node_finished"]>) {
    const [step, activity] = [this.#goOn(execution, stateOf(status)), this.nodes.get(execution.node.id)];
    if (!step || !activity) return;
    step.outcome = outcome;
    activity.running--;
    if (step.status.endsWith("succeeded")) activity.taken.add(branchTaken(step.node, outcome, error_strategy));
    if (!["iteration", "loop"].includes(step.node.type)) this.tokens += tokensOf(outcome.usage);
    this.seconds = Math.max(this.seconds, step.start + secondsOf(outcome.elapsed));
  }

  #ask(execution: Execution, form: Form) {
    this.#goOn(execution, "paused");
    this.forms.set(execution.id, form);
  }

  /** Whatever an execution does next shows that its form is closed. */
  #goOn({ id }: Execution, status: State) {
    const step = this.#executions.get(id);
    this.forms.delete(id);
    if (step) step.status = status;
    return step;
  }

  #total(totals: Totals) {
    this.totals = totals;
    this.tokens = tokensOf(totals.usage);
    this.seconds = Math.max(this.seconds, secondsOf(totals.elapsed));
    this.forms.clear();
  }
}
