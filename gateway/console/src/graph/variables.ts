import { asData, asRows, asText, type Data } from "../api/json";
import type { Check } from "../api/types";
import { isChat } from "../ui/format";
import { modeOf, titleOf, typeOf } from "./document";
import type { Graph } from "./Graph";

export interface Variable {
  selector: string[];
  /** The title of its node, or the like. */
  owner: string;
  type: string;
}

const SYSTEM = { files: "array[file]", user_id: "string", app_id: "string", workflow_run_id: "string" };
const IN_CHAT = { query: "string", conversation_id: "string", dialogue_count: "number" };
const OF_A_ROUND = ["item", "index"];

/** What a node can read, nearest first. With `inside`, what a container can read at the end of a round. */
export function variablesFor(doc: Data, graph: Graph, check: Check | null, id: string, inside = false): Variable[] {
  const signatures = new Map(check?.signatures.map((one) => [one.node_id, one.outputs]));
  const around = [...(inside ? [id] : []), ...graph.around(id)];
  const owners = [...(inside ? graph.members(id) : []), ...graph.upstream(id, ...around), ...around];
  const ofNodes = [...new Set(owners)].flatMap((owner) => {
    const node = graph.nodes.get(owner) ?? {};
    return (signatures.get(owner) ?? [])
      .filter(({ name }) => typeOf(node) !== "iteration" || OF_A_ROUND.includes(name) === around.includes(owner))
      .map(({ name, type }) => ({ selector: [owner, name], owner: titleOf(node), type }));
  });
  const declared = (owner: string, prefix: string, rows: unknown) =>
    asRows(rows).map((row) => ({ selector: [prefix, asText(row.name)], owner, type: asText(row.value_type) }));
  const system = Object.entries({ ...(isChat(modeOf(doc)) && IN_CHAT), ...SYSTEM });
  const workflow = asData(doc.workflow);
  return [
    ...ofNodes,
    ...declared("Conversation", "conversation", workflow.conversation_variables),
    ...declared("Environment", "env", workflow.environment_variables),
    ...system.map(([name, type]) => ({ selector: ["sys", name], owner: "System", type })),
  ];
}
