/** Fields that name variables. */
import { Braces, ChevronsUpDown, X } from "lucide-react";
import { use, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { asList, asText } from "../api/json";
import { Button } from "../ui/Button";
import { Labelled } from "../ui/Labelled";
import { Picker } from "../ui/Picker";
import { type FieldProps, Variables } from "./schema";

const REFERENCE = /\{\{#(\w+(?:\.\w+)+)#\}\}/g;

function VariablePicker(props: {
  anchor: HTMLElement;
  inside?: boolean;
  onPick: (selector: string[]) => void;
  onClose: () => void;
}) {
  const variables = use(Variables)(props.inside);
  const choices = variables.map(({ selector, owner, type }) => ({
    group: owner,
    label: selector[1] ?? "",
    note: type,
    value: selector,
  }));

  /** `name.key` is a field of a variable. */
  function fields(search: string) {
    const [name, ...keys] = search.trim().split(".");
    if (!keys.length || keys.includes("")) return [];
    return choices
      .filter((one) => one.label === name)
      .map((one) => ({ group: one.group, label: search.trim(), value: [...one.value, ...keys] }));
  }

  return <Picker title="Find a variable" choices={choices} more={fields} {...props} />;
}

function Reference({ selector, inside }: { selector: string[]; inside?: boolean }) {
  const owner = use(Variables)(inside).find((one) => one.selector[0] === selector[0])?.owner;
  return (
    <span className={owner ? "chip variable" : "chip"}>
      <span className="clip">{owner ?? selector[0]}</span> <b className="clip">{selector.slice(1).join(".")}</b>
    </span>
  );
}

export function SelectorField({ label, schema, value, onChange, required }: FieldProps) {
  const [anchor, setAnchor] = useState<HTMLElement | null>(null);
  const [selector, inside] = [asList(value).flat().map(asText).filter(Boolean), schema["x-inside"]];
  return (
    <Labelled label={label} help={schema.description} required={required}>
      {(id) => (
        <div className="selector">
          <button id={id} type="button" aria-haspopup="listbox" onClick={(event) => setAnchor(event.currentTarget)}>
            {selector.length ? (
              <Reference selector={selector} inside={inside} />
            ) : (
              <span className="faint">Choose a variable</span>
            )}
            {!selector.length && <ChevronsUpDown />}
          </button>
          {selector.length > 0 && <Button icon={X} title="Clear" onClick={() => onChange([])} />}
          {anchor && (
            <VariablePicker anchor={anchor} inside={inside} onPick={onChange} onClose={() => setAnchor(null)} />
          )}
        </div>
      )}
    </Labelled>
  );
}

/** Text with `{{#node.name#}}` in it. Typing two braces opens the picker. */
export function TemplateField({ label, schema, value, onChange, required }: FieldProps) {
  const area = useRef<HTMLTextAreaElement>(null);
  const [replacing, setReplacing] = useState<[start: number, end: number] | null>(null);
  const text = asText(value ?? schema.default);
  const references = [...new Set([...text.matchAll(REFERENCE)].map((match) => match[1] ?? ""))];

  function insert(selector: string[]) {
    const [start, end] = replacing ?? [0, 0];
    const before = `${text.slice(0, start)}{{#${selector.join(".")}#}}`;
    flushSync(() => onChange(before + text.slice(end)));
    area.current?.focus();
    area.current?.setSelectionRange(before.length, before.length);
  }

  const open = () => area.current && setReplacing([area.current.selectionStart, area.current.selectionEnd]);
  return (
    <Labelled label={label} help={schema.description} required={required}>
      {(id) => (
        <div className="template">
          <textarea
            id={id}
            ref={area}
            className={schema.format === "line" ? "line" : undefined}
            placeholder={schema.format === "line" ? undefined : "Type {{ to insert a variable"}
            value={text}
            onChange={({ target }) => {
              const at = target.selectionStart;
              onChange(target.value);
              if (target.value.length === text.length + 1 && target.value.slice(0, at).endsWith("{{"))
                setReplacing([at - 2, at]);
            }}
          />
          <Button icon={Braces} title="Insert a variable" onClick={open} />
          {references.length > 0 && (
            <div className="chips">
              {references.map((path) => (
                <Reference key={path} selector={path.split(".")} />
              ))}
            </div>
          )}
          {replacing && area.current && (
            <VariablePicker anchor={area.current} onPick={insert} onClose={() => setReplacing(null)} />
          )}
        </div>
      )}
    </Labelled>
  );
}
