import { Copy, Paperclip } from "lucide-react";
import { useState } from "react";
import { asData, asText, type Data, isData, nameOf, stringify } from "../api/json";
import { Button } from "./Button";
import { copy } from "./Copy";
import { count } from "./format";

const SHOWN = 3000;

/** Named values, such as the inputs of a node. Text is shown as it is, and all else as JSON. */
export function Values({ title, values }: { title?: string; values?: Data | null }) {
  const entries = Object.entries(values ?? {});
  if (!entries.length) return null;
  return (
    <section className="values" aria-label={title}>
      {title && (
        <header className="row">
          <h3 className="eyebrow grow">{title}</h3>
          <Button
            icon={Copy}
            title={`Copy ${title.toLowerCase()} as JSON`}
            onClick={() => copy(stringify(values, 2))}
          />
        </header>
      )}
      <dl>
        {entries.map(([key, value]) => (
          <div key={key}>
            <dt>{nameOf(key)}</dt>
            <dd>
              <Value value={value} />
            </dd>
          </div>
        ))}
      </dl>
    </section>
  );
}

const isFile = (value: unknown) =>
  isData(value) && value.dify_model_identity === "__dify__file__" && /^https?:/.test(asText(value.url));

function Value({ value }: { value: unknown }) {
  const [whole, setWhole] = useState(false);
  const items = [value].flat();
  if (items.length && items.every(isFile)) {
    return items.map(asData).map((file) => (
      <a key={asText(file.url)} className="chip" href={asText(file.url)} target="_blank" rel="noreferrer">
        <Paperclip /> {asText(file.filename)}
      </a>
    ));
  }
  const isText = typeof value === "string" && value !== "";
  const text = isText ? value : stringify(value, 2);
  return (
    <>
      <pre className={isText ? "text" : undefined}>{whole ? text : text.slice(0, SHOWN)}</pre>
      {!whole && text.length > SHOWN && (
        <Button look="quiet" onClick={() => setWhole(true)}>
          Show {count(text.length - SHOWN, "more character")}
        </Button>
      )}
    </>
  );
}
