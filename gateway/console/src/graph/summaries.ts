import { asData, asList, asRows, asText, type Data } from "../api/json";
import { count } from "../ui/format";
import { dataOf, typeOf } from "./document";

const names = (rows: unknown, key: string) =>
  asRows(rows)
    .map((row) => asText(row[key]))
    .join(", ");

/** The one fact that tells most about a node. */
export function summaryOf(node: Data): string {
  const data = dataOf(node);
  switch (typeOf(node)) {
    case "agent": {
      const parameter = (name: string) => asData(asData(data.agent_parameters)[name]).value;
      const tools = asList(parameter("tools")).length;
      return [asText(asData(parameter("model")).model), tools && count(tools, "tool")].filter(Boolean).join(" · ");
    }
    case "answer":
      return asText(data.answer).replace(/\{\{#\w+\.(.*?)#\}\}/g, "{$1}");
    case "code":
      return data.code_language === "javascript" ? "JavaScript" : "Python";
    case "end":
      return names(data.outputs, "variable");
    case "http-request":
      return `${asText(data.method).toUpperCase()} ${asText(data.url).replace(/^https?:\/\//, "")}`;
    case "start":
      return names(data.variables, "variable") || "No inputs";
    case "tool":
      return asText(data.tool_name);
    default:
      return asText(asData(data.model).name);
  }
}
