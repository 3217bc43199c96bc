import { useState } from "react";
import { asText, parse, stringify } from "../api/json";
import { Labelled, TextInput, Toggle } from "../ui/Labelled";
import type { FieldProps } from "./schema";

export function TextField({ label, schema, value, onChange, required }: FieldProps) {
  const text = asText(value ?? schema.default);
  const Tag = schema.format === "code" || schema.format === "prose" || text.includes("\n") ? "textarea" : "input";
  return (
    <Labelled label={label} help={schema.description} required={required}>
      {(id) => (
        <Tag
          id={id}
          className={schema.format === "code" ? "code" : undefined}
          autoComplete="off"
          spellCheck={schema.format === "prose"}
          value={text}
          onChange={(event) => onChange(event.target.value)}
        />
      )}
    </Labelled>
  );
}

/** The server sends a placeholder for a stored secret, which stays until something is typed. */
export function SecretField({ label, schema, value, onChange, required }: FieldProps) {
  const isStored = /^\[hidden secret \d+\]$/.test(asText(value));
  return (
    <TextInput
      secret
      required={required}
      label={label}
      help={schema.description}
      placeholder={isStored ? "Stored. Type to replace it." : undefined}
      value={isStored ? "" : asText(value)}
      onChange={onChange}
    />
  );
}

export function BooleanField({ label, schema, value, onChange }: FieldProps) {
  return <Toggle label={label} checked={Boolean(value ?? schema.default)} onChange={onChange} />;
}

export function ChoiceField({ label, schema, value, onChange, required }: FieldProps) {
  const current = value ?? schema.default;
  const isCurrent = (option: unknown) => asText(option).toLowerCase() === asText(current).toLowerCase();
  const listed = schema.enum ?? [];
  const options = listed.some(isCurrent) ? listed : [...listed, current];
  return (
    <Labelled label={label} help={schema.description} required={required}>
      {(id) => (
        <select
          id={id}
          value={options.findIndex(isCurrent)}
          onChange={(event) => onChange(options[Number(event.target.value)])}
        >
          {options.map((option, index) => (
            <option key={asText(option)} value={index}>
              {schema["x-labels"]?.[index] || asText(option) || "Choose…"}
            </option>
          ))}
        </select>
      )}
    </Labelled>
  );
}

/** Keeps what is being typed, and passes on only what can be read. Until then, a form cannot be sent. */
function useTyping(
  shown: string,
  read: (text: string) => unknown,
  onChange: (value: unknown) => void,
  complaint: string,
) {
  const [typed, setTyped] = useState<{ text: string; isValid: boolean } | null>(null);
  return {
    value: typed?.text ?? shown,
    "aria-invalid": typed?.isValid === false,
    spellCheck: false,
    onBlur: () => typed?.isValid && setTyped(null),
    onChange({ target }: { target: HTMLInputElement | HTMLTextAreaElement }) {
      let [value, isValid]: [unknown, boolean] = [undefined, true];
      try {
        value = target.value.trim() ? read(target.value) : undefined;
      } catch {
        isValid = false;
      }
      target.setCustomValidity(isValid ? "" : complaint);
      setTyped({ text: target.value, isValid });
      if (isValid) onChange(value);
    },
  };
}

function readNumber(text: string) {
  if (!Number.isFinite(Number(text))) throw new SyntaxError();
  return parse(/^-?[1-9]\d*$/.test(text) ? text : String(Number(text)));
}

export function NumberField({ label, schema, value, onChange, required }: FieldProps) {
  const complaint = "This is not a number.";
  const typing = useTyping(asText(value), readNumber, onChange, complaint);
  const { minimum, maximum } = schema;
  const range = minimum !== undefined && maximum !== undefined ? `From ${Number(minimum)} to ${Number(maximum)}.` : "";
  return (
    <Labelled label={label} help={typing["aria-invalid"] ? complaint : schema.description || range} required={required}>
      {(id) => (
        <input id={id} inputMode="decimal" autoComplete="off" placeholder={asText(schema.default)} {...typing} />
      )}
    </Labelled>
  );
}

/** What it names may refuse a name, as empty or taken. The field goes back to the last good one when it is left. */
export function NameField({ label, value, onChange, required }: FieldProps) {
  const typing = useTyping(asText(value), String, onChange, "");
  return (
    <Labelled label={label} required={required}>
      {(id) => <input id={id} autoComplete="off" {...typing} />}
    </Labelled>
  );
}

export function JsonField({ label, schema, value, onChange, required }: FieldProps) {
  const complaint = "This is not JSON yet, and has not been taken over.";
  const typing = useTyping(value == null || value === "" ? "" : stringify(value, 2), parse, onChange, complaint);
  return (
    <Labelled label={label} help={typing["aria-invalid"] ? complaint : schema.description} required={required}>
      {(id) => <textarea id={id} className="code short" placeholder="JSON" {...typing} />}
    </Labelled>
  );
}
