import { CopyPlus, Trash2 } from "lucide-react";
import { type Data, isData } from "../api/json";
import { usePalette } from "../api/queries";
import { AgentForm } from "../forms/AgentForm";
import { SchemaForm } from "../forms/Field";
import { More } from "../forms/ObjectField";
import { JsonField } from "../forms/scalars";
import { type Schema, Variables } from "../forms/schema";
import { ToolForm } from "../forms/ToolForm";
import { dataOf, isMarker, isNote, modeOf, typeOf } from "../graph/document";
import { configure } from "../graph/edits";
import { NodeIcon } from "../graph/NodeIcon";
import { noteText, storedNote } from "../graph/notes";
import { variablesFor } from "../graph/variables";
import { StepMeasures } from "../running/Measures";
import { StepDetail } from "../running/StepDetail";
import { useTrace } from "../running/useTrace";
import { Button } from "../ui/Button";
import { isChat } from "../ui/format";
import { TextInput } from "../ui/Labelled";
import { Connections } from "./Connections";
import { canDuplicate, duplicateNode, removeSelected } from "./keys";
import { useLastRun } from "./sitting";
import { edit, useEditor } from "./store";

// These come from the manifest of a strategy or a tool, and not from the node's own schema.
const FROM_MANIFEST = /^(agent_|equipment$|provider_|tool_)/;

function ownFields(schema: Schema): Schema {
  return {
    ...schema,
    properties: Object.fromEntries(
      Object.entries(schema.properties ?? {}).filter(([name]) => !FROM_MANIFEST.test(name)),
    ),
  };
}

export function Inspector({ id }: { id: string }) {
  const { doc, graph, check } = useEditor();
  const node = graph.nodes.get(id) ?? {};
  const type = typeOf(node);
  const kind = usePalette().data?.node_types.find((one) => one.type === type);
  const signature = check?.signatures.find((one) => one.node_id === id);
  const data = { ...signature?.implied, ...dataOf(node) };
  const onChange = (changed: unknown) =>
    isData(changed) && edit((draft) => configure(draft, id, changed as Data), `node ${id}`);
  const isPackaged = data.agent_node_kind === "dify_agent";
  return (
    <Variables value={(inside) => variablesFor(doc, graph, check, id, inside)}>
      <header>
        <div className="row">
          <NodeIcon type={type} />
          <input
            className="title grow"
            aria-label="Title"
            placeholder={id}
            value={String(data.title ?? "")}
            onChange={(event) => onChange({ ...data, title: event.target.value })}
          />
          {canDuplicate(id) && <Button icon={CopyPlus} title="Duplicate" onClick={() => duplicateNode(id)} />}
          {!isMarker(node) && <Button icon={Trash2} title="Delete" onClick={removeSelected} />}
        </div>
        <small>
          {isPackaged
            ? "Its agent is a package, in the app's settings."
            : isNote(node)
              ? "A note"
              : String(data.desc || kind?.description || "")}
        </small>
      </header>
      {type === "agent" && !isPackaged && <AgentForm data={data} onChange={onChange} inChat={isChat(modeOf(doc))} />}
      {isNote(node) && (
        <TextInput
          label="Text"
          help="An edit takes away its bold type, lists and links."
          long
          value={noteText(data.text)}
          onChange={(text) => onChange({ ...data, text: storedNote(text) })}
        />
      )}
      {type === "tool" && <ToolForm data={data} onChange={onChange} />}
      {kind && (
        <SchemaForm
          schema={["agent", "tool"].includes(type) ? ownFields(kind.schema) : kind.schema}
          value={data}
          onChange={onChange}
        />
      )}
      <Connections id={id} />
      <div className="ruled stack tight">
        <LastRun id={id} />
        {signature && signature.outputs.length > 0 && (
          <More label="What it gives">
            <div className="chips">
              {signature.outputs.map(({ name, type }) => (
                <span key={name} className="chip">
                  <b>{name}</b> {type}
                </span>
              ))}
            </div>
          </More>
        )}
        <More label="As JSON">
          <JsonField label={`Node ${id}`} schema={{}} value={dataOf(node)} onChange={onChange} />
        </More>
      </div>
    </Variables>
  );
}

function LastRun({ id }: { id: string }) {
  const [{ trace }, graph] = [useTrace(useLastRun()), useEditor((state) => state.graph)];
  const step = trace.nodes.get(id)?.last;
  return (
    step && (
      <More label="In the last run">
        <StepMeasures step={step} />
        <StepDetail step={step} trace={trace} graph={graph} />
      </More>
    )
  );
}
