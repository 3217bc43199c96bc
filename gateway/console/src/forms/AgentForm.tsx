/** An agent in three steps. The fields of the last two come from the manifest of its strategy. */
import type { ReactNode } from "react";
import { useState } from "react";
import { asData, asText, type Data, keyFor } from "../api/json";
import { usePalette } from "../api/queries";
import type { Strategy, StrategyParameter } from "../api/types";
import { Button } from "../ui/Button";
import { Cards } from "../ui/Cards";
import { localised, words } from "../ui/format";
import { AgentTools } from "./AgentTools";
import { Argument } from "./Argument";
import { ModelField, providerId } from "./ModelField";
import { More } from "./ObjectField";
import { type Schema, withField } from "./schema";
import type { FormProps } from "./ToolForm";

const SCHEMAS: Record<string, Schema> = {
  string: { type: "string", format: "template" },
  "secret-input": { type: "string" },
  number: { type: "number" },
  boolean: { type: "boolean" },
  file: { type: "array", format: "selector" },
  files: { type: "array", format: "selector" },
};

const keyOf = ({ identity }: Strategy) => `${identity.plugin || identity.author}/${identity.name}`;
const isBound = ({ type }: StrategyParameter) => type === "model-selector" || type === "array[tools]";
const isPrompt = ({ type, required }: StrategyParameter) => type === "string" || required;

/** A strategy that stands in for Dify's is named as Dify names it, so that the file runs there too. */
const providerOf = ({ identity: { provider, author, name } }: Strategy) =>
  provider.includes("/") ? provider : provider ? `${provider}/agent/agent` : `${author}/${name}/${name}`;

function isChosen({ identity }: Strategy, data: Data) {
  const provider = asText(data.agent_strategy_provider_name);
  if (identity.plugin && !`${provider}/`.startsWith(`${identity.plugin}/`)) return false;
  const [author] = provider.split("/");
  const isNamed = identity.name.toLowerCase() === asText(data.agent_strategy_name).toLowerCase();
  return isNamed && (author === identity.author || author === identity.provider.split("/")[0]);
}

function schemaOf({ type, options, min, max, help, ...parameter }: StrategyParameter): Schema {
  const choices = { enum: options.map((one) => one.value), "x-labels": options.map((one) => localised(one.label)) };
  const known = type === "select" ? choices : (SCHEMAS[type] ?? { format: "json" });
  return {
    ...known,
    default: parameter.default,
    minimum: min ?? undefined,
    maximum: max ?? undefined,
    description: localised(help),
  };
}

export function AgentForm({ data, onChange, inChat }: FormProps & { inChat: boolean }) {
  const palette = usePalette().data;
  const strategies = palette?.strategies ?? [];
  const strategy = strategies.find((one) => isChosen(one, data));
  const [choosing, setChoosing] = useState(false);
  const given = asData(data.agent_parameters);

  function choose(key: string) {
    const chosen = strategies.find((one) => keyOf(one) === key);
    if (!chosen) return;
    const model = {
      provider: providerId(palette?.providers[0] ?? "openai"),
      model: "",
      model_type: "llm",
      mode: "chat",
      completion_params: {},
      type: "model-selector",
    };
    const first = (one: StrategyParameter) =>
      one.type === "model-selector"
        ? model
        : one.name === "query" && inChat
          ? "{{#sys.query#}}"
          : (one.default ?? null);
    const parameters = chosen.parameters.map((one) => [keyFor(one.name), { type: "constant", value: first(one) }]);
    onChange({
      ...data,
      agent_strategy_provider_name: providerOf(chosen),
      agent_strategy_name: chosen.identity.name,
      agent_strategy_label: chosen.identity.label.en_US ?? chosen.identity.name,
      output_schema: chosen.output_schema ?? {},
      agent_parameters: { ...Object.fromEntries(parameters), ...given },
    });
  }

  function field(parameter: StrategyParameter) {
    const { name, type, required } = parameter;
    const entry = given[keyFor(name)];
    const set = (changed: unknown) =>
      onChange(withField(data, "agent_parameters", withField(given, keyFor(name), changed)));
    const shared = { label: localised(parameter.label) || words(name), schema: schemaOf(parameter), required };
    if (!isBound(parameter))
      return <Argument key={name} {...shared} textType="constant" value={entry} onChange={set} />;
    const bound = {
      ...shared,
      value: asData(entry).value,
      onChange: (value: unknown) => set({ type: "constant", value }),
    };
    return type === "model-selector" ? (
      <ModelField key={name} nameKey="model" {...bound} />
    ) : (
      <AgentTools key={name} {...bound} />
    );
  }

  const others = strategy?.parameters.filter((one) => !isBound(one)) ?? [];
  const offered = strategy && !choosing ? [strategy] : strategies;
  const change = strategy && (
    <Button look="quiet" onClick={() => setChoosing(!choosing)}>
      {choosing ? "Done" : "Change"}
    </Button>
  );
  return (
    <ol className="steps">
      <Step title="Pick a strategy" aside={change}>
        <Cards
          label="Strategy"
          choices={offered.map((one) => ({
            value: keyOf(one),
            title: localised(one.identity.label) || one.identity.name,
            about: localised(one.description),
          }))}
          value={strategy && keyOf(strategy)}
          onChange={choose}
        />
      </Step>
      <Step title="Bind the model and tools">{strategy?.parameters.filter(isBound).map(field)}</Step>
      <Step title="Write the prompt">
        {others.filter(isPrompt).map(field)}
        {!others.every(isPrompt) && (
          <More label="More of the strategy">{others.filter((one) => !isPrompt(one)).map(field)}</More>
        )}
      </Step>
    </ol>
  );
}

function Step({ title, aside, children }: { title: string; aside?: ReactNode; children: ReactNode }) {
  return (
    <li className="stack">
      <div className="row">
        <h3 className="grow">{title}</h3>
        {aside}
      </div>
      {children}
    </li>
  );
}
