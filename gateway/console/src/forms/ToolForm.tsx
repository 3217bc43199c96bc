import { useQuery } from "@tanstack/react-query";
import { ChevronsUpDown } from "lucide-react";
import { useState } from "react";
import { asData, asText, type Data, keyFor, nameOf } from "../api/json";
import type { Tool } from "../api/types";
import { words } from "../ui/format";
import { Labelled } from "../ui/Labelled";
import { Argument } from "./Argument";
import { withField } from "./schema";
import { gettingTools, sourceOf, ToolPicker } from "./ToolPicker";

export interface FormProps {
  data: Data;
  onChange: (data: Data) => void;
}

export function useTool(source: string, name: unknown) {
  const { data } = useQuery({ ...gettingTools(source), enabled: Boolean(source) });
  return data?.tools.find((tool) => tool.name.name === name);
}

export function ToolForm({ data, onChange }: FormProps) {
  const [anchor, setAnchor] = useState<HTMLElement | null>(null);
  const source = sourceOf(data.provider_type, data.provider_id, data.provider_name);
  const tool = useTool(source, data.tool_name);
  const sectionOf = (name: string, forModel: boolean) =>
    keyFor(name) in asData(data.tool_configurations) || !(forModel || keyFor(name) in asData(data.tool_parameters))
      ? "tool_configurations"
      : "tool_parameters";
  // Of a tool that is not installed, the file's own entries are all that is known.
  const parameters: Tool["parameters"] =
    tool?.parameters ??
    Object.keys({ ...asData(data.tool_parameters), ...asData(data.tool_configurations) }).map((key) => ({
      name: nameOf(key),
      schema: {},
      required: false,
      for_model: true,
    }));

  function choose({ name: { provider, name }, description }: Tool) {
    const names = { provider_type: "builtin", provider_id: provider, provider_name: provider, tool_name: name };
    onChange({
      ...data,
      ...names,
      tool_label: name,
      tool_description: description,
      tool_parameters: {},
      tool_configurations: {},
    });
  }

  return (
    <>
      <Labelled label="Tool" help={tool?.description}>
        {(id) => (
          <div className="selector">
            <button id={id} type="button" aria-haspopup="listbox" onClick={(event) => setAnchor(event.currentTarget)}>
              <span className={source ? "clip" : "faint"}>
                {source ? `${source} / ${asText(data.tool_name)}` : "Choose a tool"}
              </span>
              <ChevronsUpDown />
            </button>
          </div>
        )}
      </Labelled>
      {anchor && <ToolPicker anchor={anchor} onPick={choose} onClose={() => setAnchor(null)} />}
      {parameters.map(({ name, schema, required, for_model }) => {
        const section = sectionOf(name, for_model);
        return (
          <Argument
            key={name}
            label={words(name)}
            schema={schema}
            required={required}
            value={asData(data[section])[keyFor(name)]}
            onChange={(entry) => onChange(withField(data, section, withField(data[section], keyFor(name), entry)))}
          />
        );
      })}
    </>
  );
}
