import { ArrowUp, Plus, X } from "lucide-react";
import { type ReactNode, use } from "react";
import { asData, asList, asText, isData, keyFor, nameOf } from "../api/json";
import { Button } from "../ui/Button";
import { Field } from "./Field";
import { Fields } from "./ObjectField";
import { NameField } from "./scalars";
import { blankOf, Definitions, type FieldProps, resolve, type Schema, Variables, withField } from "./schema";

export function Collection(props: { label: string; onAdd: (button: HTMLElement) => void; children: ReactNode }) {
  return (
    <fieldset aria-label={props.label}>
      <div className="row">
        <h4 className="grow">{props.label}</h4>
        <Button
          look="quiet"
          icon={Plus}
          aria-label={`Add to ${props.label}`}
          onClick={(event) => props.onAdd(event.currentTarget)}
        >
          Add
        </Button>
      </div>
      {props.children}
    </fieldset>
  );
}

/** An object gets a card, and anything else a row. */
function Item({ tools, children, ...props }: FieldProps & { tools: ReactNode; children?: ReactNode }) {
  const isCard = Boolean(children) || (props.schema.properties && isData(props.value));
  return (
    <div className={isCard ? "item stack" : "row item-row"}>
      {children}
      {props.schema.properties && isData(props.value) ? <Fields {...props} /> : <Field {...props} />}
      <div className="item-tools">{tools}</div>
    </div>
  );
}

export function ListField({ label, schema, value, onChange }: FieldProps) {
  const [definitions, items] = [use(Definitions), asList(value ?? schema.default)];
  const itemSchema = resolve(schema.items ?? {}, definitions);
  const list = (
    <Collection label={label} onAdd={() => onChange([...items, blankOf(itemSchema, definitions)])}>
      {items.map((item, index) => (
        <Item
          // biome-ignore lint/suspicious/noArrayIndexKey: Items have no identity but their place.
          key={index}
          label={`${label} ${index + 1}`}
          schema={itemSchema}
          value={item}
          onChange={(changed) => onChange(items.with(index, changed ?? blankOf(itemSchema, definitions)))}
          tools={
            <>
              {index > 0 && (
                <Button
                  icon={ArrowUp}
                  title="Move up"
                  onClick={() => onChange(items.toSpliced(index - 1, 2, item, items[index - 1]))}
                />
              )}
              <Button
                icon={X}
                title={`Remove ${label} ${index + 1}`}
                onClick={() => onChange(items.toSpliced(index, 1))}
              />
            </>
          }
        />
      ))}
    </Collection>
  );
  return schema["x-inside"] ? <Inside>{list}</Inside> : list;
}

/** Its fields see the variables inside the container as well. */
function Inside({ children }: { children: ReactNode }) {
  const variables = use(Variables);
  return <Variables value={() => variables(true)}>{children}</Variables>;
}

export function MapField({ label, schema, value, onChange }: FieldProps) {
  const [definitions, object] = [use(Definitions), asData(value)];
  const itemSchema = resolve(schema.additionalProperties as Schema, definitions);
  const entries = Object.entries(object);

  function add() {
    let number = entries.length + 1;
    while (`name_${number}` in object) number++;
    onChange(withField(object, `name_${number}`, blankOf(itemSchema, definitions)));
  }

  function rename(index: number, name: string) {
    if (name && !Object.hasOwn(object, keyFor(name)))
      onChange(Object.fromEntries(entries.with(index, [keyFor(name), entries[index]?.[1]])));
  }

  return (
    <Collection label={label} onAdd={add}>
      {entries.map(([key, item], index) => (
        <Item
          // biome-ignore lint/suspicious/noArrayIndexKey: The key is what is being edited.
          key={index}
          label="Value"
          schema={itemSchema}
          value={item}
          onChange={(changed) => onChange(withField(object, key, changed ?? ""))}
          tools={
            <Button
              icon={X}
              title={`Remove ${nameOf(key)}`}
              onClick={() => onChange(withField(object, key, undefined))}
            />
          }
        >
          <NameField label="Name" schema={{}} value={nameOf(key)} onChange={(name) => rename(index, asText(name))} />
        </Item>
      ))}
    </Collection>
  );
}
