import { type ReactNode, use, useState } from "react";
import { asData, asList, type Data, keyFor, nameOf } from "../api/json";
import { words } from "../ui/format";
import { Toggle } from "../ui/Labelled";
import { Field } from "./Field";
import { blankOf, Definitions, type FieldProps, type Schema, Variables, withField } from "./schema";

/** The fields of an object, with no frame around them. */
export function Fields({ schema, value, onChange, without }: Omit<FieldProps, "label"> & { without?: string }) {
  const [variables, object, properties] = [use(Variables), asData(value), schema.properties ?? {}];
  const applies = (field: Schema) =>
    Object.entries(field["x-when"] ?? {}).every(([name, values]) =>
      values.includes(object[name] ?? properties[name]?.default),
    );
  const shown = Object.entries(properties).filter(
    ([name, field]) => name !== without && field.format !== "hidden" && applies(field),
  );

  /** A value does not outlast a change of its source, and Dify notes a chosen variable's type beside it. */
  function change(name: string, changed: unknown) {
    const next = withField(object, keyFor(nameOf(name)), changed);
    if (properties.value?.format === "sourced" && ["input_type", "value_type"].includes(name))
      next.value = changed === "variable" ? [] : "";
    for (const [other, field] of Object.entries(properties)) {
      if (field["x-type-of"]?.replace("[]", "") !== name) continue;
      const selector = String(Array.isArray(asList(changed)[0]) ? asList(changed)[0] : changed);
      const type = variables(properties[name]?.["x-inside"]).find((one) => String(one.selector) === selector)?.type;
      if (type && type !== "any")
        next[other] = field["x-type-of"].endsWith("[]") && !type.startsWith("array") ? `array[${type}]` : type;
    }
    onChange(next);
  }

  const fields = (more: boolean) =>
    shown
      .filter(([, field]) => Boolean(field["x-more"]) === more)
      .sort(([, a], [, b]) => Number("x-first" in b) - Number("x-first" in a))
      .map(([name, field]) => (
        <Field
          key={name}
          label={field.title || words(name)}
          schema={field}
          required={schema.required?.includes(name)}
          value={object[keyFor(nameOf(name))]}
          beside={object}
          onChange={(changed) => change(name, changed)}
        />
      ));
  return (
    <>
      {fields(false)}
      {fields(true).length > 0 && <More>{fields(true)}</More>}
    </>
  );
}

export function More({ label = "More", children }: { label?: string; children: ReactNode }) {
  const [open, setOpen] = useState(false);
  return (
    <details
      className="more"
      onToggle={(event) => event.target === event.currentTarget && setOpen(event.currentTarget.open)}
    >
      <summary>{label}</summary>
      {open && <div className="stack">{children}</div>}
    </details>
  );
}

/** One that can be off, by a field of its own or by being absent, has a switch. */
export function ObjectField(props: FieldProps) {
  const { label, schema, value, onChange } = props;
  const definitions = use(Definitions);
  const flag = Object.keys(schema.properties ?? {}).find((name) => /^(retry_|group_)?enabled$/.test(name));
  const stated = { ...asData(asData(value)[schema["x-formerly-in"] ?? ""]), ...asData(value) };
  const isOn = flag ? Boolean(stated[flag] ?? schema.properties?.[flag]?.default) : !schema.optional || value != null;

  function turn(on: boolean) {
    const filled = (value ?? blankOf(schema, definitions)) as Data;
    onChange(flag ? withField(filled, flag, on) : on ? filled : undefined);
  }

  return (
    <fieldset aria-label={label}>
      {flag || schema.optional ? <Toggle label={label} checked={isOn} onChange={turn} /> : <h4>{label}</h4>}
      {isOn && (
        <div className="stack nested">
          <Fields {...props} without={flag} />
        </div>
      )}
    </fieldset>
  );
}
