import { useId } from "react";
import { asData, asText } from "../api/json";
import { usePalette } from "../api/queries";
import { Labelled, TextInput } from "../ui/Labelled";
import { More } from "./ObjectField";
import { JsonField, NumberField } from "./scalars";
import { type FieldProps, withField } from "./schema";

/** As Dify names a provider's plugin. */
export const providerId = (name: string) => `langgenius/${name}/${name}`;

/** A node keeps the model's name in `name`, and a strategy's parameter keeps it in `model`. */
export function ModelField({ label, value, onChange, nameKey = "name" }: FieldProps & { nameKey?: string }) {
  const [list, providers] = [useId(), usePalette().data?.providers ?? []];
  const model = asData(value);
  const parameters = asData(model.completion_params);
  const set = (name: string) => (changed: unknown) => onChange(withField(model, name, changed));
  const provider = asText(model.provider);
  const short = provider.split("/")[2] ?? provider;
  return (
    <fieldset aria-label={label}>
      <div className="pair">
        <Labelled label="Provider">
          {(id) => (
            <input
              id={id}
              list={list}
              autoComplete="off"
              placeholder={providers[0] ?? "openai"}
              value={provider === providerId(short) ? short : provider}
              onChange={({ target }) =>
                set("provider")(/^\w+$/.test(target.value) ? providerId(target.value) : target.value)
              }
            />
          )}
        </Labelled>
        <TextInput label={label} placeholder="Its name" value={asText(model[nameKey])} onChange={set(nameKey)} />
      </div>
      <datalist id={list}>
        {providers.map((name) => (
          <option key={name}>{name}</option>
        ))}
      </datalist>
      <More label="Parameters">
        <div className="pair">
          {Object.entries({ temperature: "Temperature", max_tokens: "Most tokens" }).map(([name, title]) => (
            <NumberField
              key={name}
              label={title}
              schema={{}}
              value={parameters[name]}
              onChange={(changed) => set("completion_params")(withField(parameters, name, changed))}
            />
          ))}
        </div>
        <JsonField label="All parameters" schema={{}} value={parameters} onChange={set("completion_params")} />
      </More>
    </fieldset>
  );
}
