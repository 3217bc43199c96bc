import { useState } from "react";
import { useLocation } from "wouter";
import { path, post } from "../api/client";
import type { Node, Run } from "../api/events";
import { asText, type Data, isNumber, nameOf } from "../api/json";
import { Field } from "../forms/Field";
import { withField } from "../forms/schema";
import { Dialog } from "../ui/Dialog";
import { TextInput } from "../ui/Labelled";

const typeOf = (value: unknown) => (isNumber(value) ? "number" : typeof value === "boolean" ? "boolean" : undefined);

export function Fork({ run, given, at, onClose }: { run: Run; given: Data; at?: Node; onClose: () => void }) {
  const [, navigate] = useLocation();
  const [changed, setChanged] = useState<Data>({});
  const [query, setQuery] = useState(asText(given["sys.query"]));

  async function fork() {
    const { run_id } = await post<{ run_id: string }>(path`/runs/${run.id}/fork`, {
      at: at?.id,
      inputs: changed,
      query,
    });
    navigate(`/runs/${run_id}`);
  }

  return (
    <Dialog title={at ? `Fork at ${at.title}` : "Fork this run"} verb="Fork" act={fork} onClose={onClose}>
      <p className="muted">
        A new run repeats this one, and reuses each result that your changes do not affect.
        {at && ` “${at.title}” and all after it run again in any case.`}
      </p>
      {given["sys.query"] ? <TextInput label="Message" long value={query} onChange={setQuery} /> : null}
      {Object.entries(given)
        .filter(([key]) => !key.startsWith("sys."))
        .map(([key, value]) => (
          <Field
            key={key}
            label={nameOf(key)}
            schema={{ type: typeOf(value) }}
            value={key in changed ? changed[key] : value}
            onChange={(next) => setChanged(withField(changed, key, next ?? null))}
          />
        ))}
    </Dialog>
  );
}
