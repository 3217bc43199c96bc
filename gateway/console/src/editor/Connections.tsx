import { ArrowRight, Plus, X } from "lucide-react";
import { useState } from "react";
import { isEntry, isMarker, isNote, titleOf, typeOf } from "../graph/document";
import { connect, remove } from "../graph/edits";
import { Button } from "../ui/Button";
import { Picker } from "../ui/Picker";
import { edit, useEditor } from "./store";

/** A node's edges, for those who do not drag. */
export function Connections({ id }: { id: string }) {
  const graph = useEditor((state) => state.graph);
  const [adding, setAdding] = useState<{ anchor: HTMLElement; handle: string } | null>(null);
  const branches = graph.branches(id);
  const targets = () =>
    [...graph.nodes]
      .filter(
        ([other, node]) => !(isEntry(typeOf(node)) || isMarker(node) || isNote(node)) && graph.canConnect(id, other),
      )
      .map(([other, node]) => ({ group: "Nodes", label: titleOf(node), note: typeOf(node), value: other }));
  if (!branches.length) return null;
  return (
    <section className="ruled stack tight" aria-label="Connections">
      {branches.map(({ id: handle, label }) => (
        <div key={handle} className="chips">
          <h4 className="clip">{label || "Next"}</h4>
          <ArrowRight className="faint" />
          {graph
            .from(id)
            .filter((edge) => edge.handle === handle)
            .map(({ key, target }) => {
              const title = titleOf(graph.nodes.get(target) ?? {});
              return (
                <span key={key} className="chip">
                  <span className="clip">{title}</span>
                  <Button icon={X} title={`Disconnect ${title}`} onClick={() => edit((doc) => remove(doc, [key]))} />
                </span>
              );
            })}
          <Button
            icon={Plus}
            title={`Connect ${label || "next"}`}
            onClick={(event) => setAdding({ anchor: event.currentTarget, handle })}
          />
        </div>
      ))}
      {adding && (
        <Picker
          title="Find a node"
          anchor={adding.anchor}
          choices={targets()}
          onPick={(target) => edit((doc) => connect(doc, id, adding.handle, target))}
          onClose={() => setAdding(null)}
        />
      )}
    </section>
  );
}
