import { X } from "lucide-react";
import { useState } from "react";
import { asList, asText } from "../api/json";
import { NodeIcon } from "../graph/NodeIcon";
import { useBases } from "../knowledge/bases";
import { Button } from "../ui/Button";
import { Picker } from "../ui/Picker";
import { Collection } from "./collections";
import type { FieldProps } from "./schema";

/** Knowledge bases, by their ids. */
export function DatasetsField({ label, value, onChange }: FieldProps) {
  const [anchor, setAnchor] = useState<HTMLElement | null>(null);
  const [ids, bases] = [asList(value).map(asText), useBases().data ?? []];
  const choices = bases
    .filter(({ id }) => !ids.includes(id))
    .map(({ id, name }) => ({ group: "Knowledge bases", label: name, value: id }));
  return (
    <Collection label={label} onAdd={setAnchor}>
      {ids.map((id, index) => {
        const name = bases.find((base) => base.id === id)?.name ?? id;
        return (
          <div key={id} className="item row">
            <NodeIcon type="knowledge-retrieval" />
            <span className="grow clip">{name}</span>
            <Button icon={X} title={`Remove ${name}`} onClick={() => onChange(asList(value).toSpliced(index, 1))} />
          </div>
        );
      })}
      {anchor && (
        <Picker
          title="Find a knowledge base"
          anchor={anchor}
          choices={choices}
          onPick={(id) => onChange([...asList(value), id])}
          onClose={() => setAnchor(null)}
        />
      )}
    </Collection>
  );
}
