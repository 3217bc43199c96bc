/** The messages of protos/tailrace/admin/v1, as /admin/v1 sends them. */
import type { Schema } from "../forms/schema";
import type { Data } from "./json";

export interface App {
  id: string;
  name: string;
  mode: string;
  version: number;
  create_time: string;
}

export interface Version {
  id: string;
  number: number;
  create_time: string;
}

export interface AppDetail {
  app: App;
  versions: Version[];
  needs: Need[];
  webhooks: Record<string, string>;
}

export interface Problem {
  severity: "error" | "warning";
  message: string;
  fix: string;
  node: string;
}

export interface Need {
  kind: string;
  name: string;
  fix: string;
  node: string;
}

export interface Input {
  variable: string;
  type: string;
  label?: string;
  required: boolean;
  default?: unknown;
  options: string[];
}

export interface Check {
  problems: Problem[];
  needs: Need[];
  signatures: { node_id: string; outputs: { name: string; type: string }[]; implied: Data | null }[];
  inputs: Input[] | null;
  takes_files: boolean;
}

export interface NodeType {
  type: string;
  label: string;
  description: string;
  group: string;
  mode: string;
  schema: Schema;
  blank: Data;
}

/** By language, such as `zh_Hans`. */
export type Label = Record<string, string>;

export interface StrategyParameter {
  name: string;
  type: string;
  label: Label;
  help: Label | null;
  required: boolean;
  default: unknown;
  min: number | null;
  max: number | null;
  options: { value: unknown; label: Label }[];
}

export interface Strategy {
  identity: { name: string; author: string; provider: string; plugin: string; label: Label };
  description: Label;
  parameters: StrategyParameter[];
  output_schema: Data | null;
  features: string[];
}

export interface Palette {
  node_types: NodeType[];
  strategies: Strategy[];
  providers: string[];
  sections: Record<string, Schema>;
}

export interface RunSummary {
  id: string;
  app_id: string;
  user: string;
  status: string;
  steps: number;
  tokens: number;
  create_time: string;
  parent_id: string;
}

export interface Source {
  name: string;
  kind: string;
  configured: boolean;
  app_id: string;
}

export interface Tool {
  name: { provider: string; name: string };
  description: string;
  parameters: { name: string; schema: Schema; required: boolean; for_model: boolean }[];
}
