/** Reads the graph in an app's document. The document is the only model: what is not edited is never rewritten. */
import { asData, asRows, asText, type Data, isData } from "../api/json";

export interface Point {
  x: number;
  y: number;
}

export type Box = Point & Size;

export interface Size {
  width: number;
  height: number;
}

export interface Branch {
  id: string;
  label: string;
}

export const modeOf = (doc: Data) => asText(asData(doc.app).mode);
export const graphOf = (doc: Data) => asData(asData(doc.workflow).graph);
export const hasGraph = (doc: Data) =>
  !["chat", "agent-chat", "completion", "agent"].includes(modeOf(doc)) && isData(asData(doc.workflow).graph);
export const nodesOf = (doc: Data) => asRows(graphOf(doc).nodes);
export const edgesOf = (doc: Data) => asRows(graphOf(doc).edges);

export const idOf = (node: Data) => asText(node.id);
export const dataOf = (node?: Data) => asData(node?.data);
export const findNode = (doc: Data, id: string) => nodesOf(doc).find((node) => idOf(node) === id);
export const titleOf = (node: Data) => asText(dataOf(node).title) || idOf(node);

export function typeOf(node?: Data) {
  const type = asText(dataOf(node).type);
  return type === "variable-assigner" ? "variable-aggregator" : type; // The aggregator's first name.
}

export const isNote = (node: Data) => node.type === "custom-note";
export const isContainer = (node?: Data) => ["iteration", "loop"].includes(typeOf(node));
/** It only shows where the rounds of a container begin. */
export const isMarker = (node: Data) => ["iteration-start", "loop-start"].includes(typeOf(node));
export const isEntry = (type: string) => type === "start" || type.startsWith("trigger-");

export function positionOf(node: Data): Point {
  const { x, y } = asData(node.position);
  return { x: Number(x) || 0, y: Number(y) || 0 };
}

export function endsOf(edge: Data) {
  const handle = asText(edge.sourceHandle);
  return {
    source: asText(edge.source),
    handle: ["", "success-branch"].includes(handle) ? "source" : handle,
    target: asText(edge.target),
  };
}

export const keyOf = (edge: Data) => Object.values(endsOf(edge)).join("\n");

/** The ways out of a node. */
export function branchesOf(node: Data): Branch[] {
  const data = dataOf(node);
  const fails = data.error_strategy === "fail-branch" ? [{ id: "fail-branch", label: "If it fails" }] : [];
  const named = (rows: unknown, label: string) =>
    asRows(rows).map((row, index) => ({ id: asText(row.id), label: asText(row[label]) || `Branch ${index + 1}` }));
  switch (typeOf(node)) {
    case "if-else": {
      const ids = data.cases ? asRows(data.cases).map((row) => asText(row.case_id)) : ["true"];
      return [
        ...ids.map((id, index) => ({ id, label: index ? `Else if (${index + 1})` : "If" })),
        { id: "false", label: "Else" },
      ];
    }
    case "question-classifier":
      return [...named(data.classes, "name"), ...fails];
    case "human-input":
      return [...named(data.user_actions, "title"), { id: "__timeout", label: "Timed out" }];
    case "end":
    case "loop-end":
      return [];
    default:
      return isNote(node) ? [] : [{ id: "source", label: "" }, ...fails];
  }
}
