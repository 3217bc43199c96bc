/** The messages of protos/tailrace/runs/v1/events.proto, as JSON. Durations are like "1.5s", and 64-bit numbers text. */
import type { Data } from "./json";

export interface Run {
  id: string;
  app_id: string;
  version_id: string;
  mode: string;
  user: string;
  create_time: string;
}

export interface Node {
  id: string;
  type: string;
  title: string;
}

export interface Execution {
  id: string;
  node: Node;
  start_time: string;
  round: string[];
}

export interface Usage {
  prompt_tokens: string;
  completion_tokens: string;
  prompt_price: string;
  completion_price: string;
}

export interface Outcome {
  inputs: Data | null;
  outputs: Data | null;
  details: Data | null;
  error: string;
  usage?: Usage;
  elapsed?: string;
}

export interface Log {
  execution: Execution;
  id: string;
  parent_id: string;
  label: string;
  kind: string;
  status: string;
  error: string;
  data: Data | null;
  usage?: Usage;
  elapsed?: string;
}

export interface Form {
  token: string;
  content: string;
  fields: Data[];
  actions: { id: string; title: string; button_style?: string }[];
  defaults: Data;
  expire_time: string;
}

export interface Totals {
  outputs: Data | null;
  usage?: Usage;
  elapsed?: string;
}

export interface Skip {
  node: Node;
  cause_node_id: string;
  cause_handle: string;
  round: string[];
}

export interface RunEvent {
  id: string;
  run_started?: { inputs: Data };
  run_finished?: Totals & { status: string; error: string };
  run_paused?: Totals & { hold: string; forms: { execution: Execution; form: Form }[] };
  run_resumed?: object;
  node_started?: { execution: Execution };
  node_finished?: { execution: Execution; status: string; outcome: Outcome; error_strategy: string };
  node_retried?: { execution: Execution; outcome: Outcome };
  node_skipped?: Skip;
  text_chunk?: { text: string };
  text_replaced?: { text: string };
  reasoning_chunk?: { text: string };
  form_requested?: { execution: Execution; form: Form };
  agent_logged?: Log;
}

export interface Followed {
  run?: Run;
  events: RunEvent[];
}
