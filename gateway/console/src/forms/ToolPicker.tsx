import { useQueries } from "@tanstack/react-query";
import { path } from "../api/client";
import { getting, useSources } from "../api/queries";
import type { Tool } from "../api/types";
import { Picker } from "../ui/Picker";

export const gettingTools = (source: string) => ({
  ...getting<{ tools: Tool[] }>(path`/tools/${source}`),
  staleTime: 30_000,
});

const own = (provider: string, name: string, description: string) => ({
  name: { provider, name },
  description,
  parameters: [],
});
const OF_AGENTS: Tool[] = [
  own("human", "ask_human", "Asks a person, and waits."),
  own("shell", "shell", "Runs commands in a sandbox."),
];

/** The source that a node or an agent's entry names. Dify names all but built-in providers by `provider_name`. */
export function sourceOf(type: unknown, id: unknown, name: unknown) {
  return String((["api", "workflow", "mcp"].includes(String(type)) ? name || id : id || name) ?? "");
}

export function ToolPicker(props: {
  anchor: HTMLElement;
  forAgent?: boolean;
  onPick: (tool: Tool) => void;
  onClose: () => void;
}) {
  const sources = useSources().data?.sources ?? [];
  const listed = useQueries({ queries: sources.map((source) => gettingTools(source.name)) });
  const tools = [...listed.flatMap((one) => one.data?.tools ?? []), ...(props.forAgent ? OF_AGENTS : [])];
  const choices = tools.map((tool) => ({
    group: tool.name.provider,
    label: tool.name.name,
    note: tool.description,
    value: tool,
  }));
  return <Picker title="Find a tool" choices={choices} {...props} />;
}
