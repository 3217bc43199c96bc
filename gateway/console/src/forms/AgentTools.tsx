import { X } from "lucide-react";
import { useState } from "react";
import { asData, asRows, asText, type Data, keyFor } from "../api/json";
import type { Tool } from "../api/types";
import { NodeIcon } from "../graph/NodeIcon";
import { Button } from "../ui/Button";
import { words } from "../ui/format";
import { Toggle } from "../ui/Labelled";
import { Argument } from "./Argument";
import { Collection } from "./collections";
import { More } from "./ObjectField";
import { JsonField } from "./scalars";
import { type FieldProps, withField } from "./schema";
import { useTool } from "./ToolForm";
import { sourceOf, ToolPicker } from "./ToolPicker";

const AUTOMATIC = { auto: 1, value: null };

function entryFor({ name: { provider, name }, description, parameters }: Tool): Data {
  return {
    enabled: true,
    type: "builtin",
    provider_name: provider,
    provider_show_name: provider,
    tool_name: name,
    tool_label: name,
    tool_description: description,
    extra: { description: "" },
    parameters: Object.fromEntries(
      parameters.filter((one) => one.for_model).map((one) => [keyFor(one.name), AUTOMATIC]),
    ),
    settings: {},
  };
}

/** An app without a graph lists its tools in another shape. */
function appEntryFor({ name: { provider, name } }: Tool): Data {
  const names = { provider_type: "builtin", provider_id: provider, provider_name: provider, tool_name: name };
  return { enabled: true, ...names, tool_label: name, tool_parameters: {} };
}

/** The tools that an agent may call. */
export function AgentTools({ label, schema, value, onChange }: FieldProps) {
  const [anchor, setAnchor] = useState<HTMLElement | null>(null);
  const [entries, ofApp] = [asRows(value), schema.format === "tools"];
  return (
    <Collection label={label} onAdd={setAnchor}>
      {entries.map((entry, index) => (
        <Entry
          // biome-ignore lint/suspicious/noArrayIndexKey: A tool may be listed twice.
          key={index}
          entry={entry}
          ofApp={ofApp}
          onChange={(changed) => onChange(changed ? entries.with(index, changed) : entries.toSpliced(index, 1))}
        />
      ))}
      {anchor && (
        <ToolPicker
          forAgent
          anchor={anchor}
          onPick={(tool) => onChange([...entries, (ofApp ? appEntryFor : entryFor)(tool)])}
          onClose={() => setAnchor(null)}
        />
      )}
    </Collection>
  );
}

function Entry({ entry, ofApp, onChange }: { entry: Data; ofApp: boolean; onChange: (entry?: Data) => void }) {
  const [source, name] = [
    sourceOf(entry.type ?? entry.provider_type, entry.provider_id, entry.provider_name),
    asText(entry.tool_name),
  ];
  return (
    <div className="item">
      <div className="row">
        <NodeIcon type="tool" />
        <span className={entry.enabled ? "grow clip" : "grow clip faint"}>
          {name} <small>{source}</small>
        </span>
        <Button icon={X} title={`Remove ${name}`} onClick={() => onChange()} />
      </div>
      <More label="Settings">
        <Toggle
          label="Offered to the model"
          checked={Boolean(entry.enabled)}
          onChange={(enabled) => onChange({ ...entry, enabled })}
        />
        <Toggle
          label="A person approves each call"
          checked={Boolean(entry.requires_approval)}
          onChange={(on) => onChange(withField(entry, "requires_approval", on || undefined))}
        />
        {ofApp ? (
          <JsonField
            label="Fixed parameters"
            schema={{}}
            value={entry.tool_parameters}
            onChange={(fixed) => onChange(withField(entry, "tool_parameters", fixed))}
          />
        ) : (
          <Parameters source={source} entry={entry} onChange={onChange} />
        )}
      </More>
    </div>
  );
}

function Parameters({ source, entry, onChange }: { source: string; entry: Data; onChange: (entry: Data) => void }) {
  return useTool(source, entry.tool_name)?.parameters.map(({ name, schema, for_model }) => {
    const section = for_model ? "parameters" : "settings";
    const stated = asData(asData(entry[section])[keyFor(name)]);
    const set = (changed: Data) =>
      onChange(withField(entry, section, withField(entry[section], keyFor(name), changed)));
    const isModels = for_model && Number(stated.auto ?? 1) !== 0;
    return (
      <div key={name} className="stack tight">
        {for_model && (
          <Toggle
            label={`The model chooses ${name}`}
            checked={isModels}
            onChange={(on) => set(on ? AUTOMATIC : { auto: 0, value: null })}
          />
        )}
        {!isModels && (
          <Argument
            label={words(name)}
            schema={schema}
            value={stated.value}
            onChange={(value) => set({ ...stated, value })}
          />
        )}
      </div>
    );
  });
}
