import { asData, asText, isData } from "../api/json";
import { usePalette } from "../api/queries";
import { Field, SchemaForm } from "../forms/Field";
import { More } from "../forms/ObjectField";
import { JsonField } from "../forms/scalars";
import { Definitions, withField } from "../forms/schema";
import { hasGraph } from "../graph/document";
import { TextInput } from "../ui/Labelled";
import { Findings } from "./Findings";
import { useReveal } from "./Palette";
import { edit, useEditor } from "./store";

const FindingsOnCanvas = () => <Findings onReveal={useReveal()} />;

/** All that a document has outside its graph. */
export function AppSettings() {
  const [doc, sections] = [useEditor((state) => state.doc), usePalette().data?.sections ?? {}];
  const set = (name: string) => (value: unknown) =>
    edit((draft) => {
      if (isData(value)) draft[name] = value;
    }, name);
  const header = (name: string) => ({
    value: asText(asData(doc.app)[name]),
    onChange: (value: string) => set("app")(withField(doc.app, name, value)),
  });
  const settings = hasGraph(doc) ? "workflow" : "model_config";
  const { graph, ...outsideGraph } = asData(doc[settings]);
  return (
    <>
      {hasGraph(doc) ? <FindingsOnCanvas /> : <Findings />}
      <TextInput label="Name" {...header("name")} />
      <TextInput label="Description" {...header("description")} />
      {isData(doc[settings]) && (
        <SchemaForm schema={sections[settings] ?? {}} value={doc[settings]} onChange={set(settings)} />
      )}
      {isData(doc.agent_packages) && (
        <Definitions value={sections.agent_packages?.$defs ?? {}}>
          <Field
            label="Agent packages"
            schema={sections.agent_packages ?? {}}
            value={doc.agent_packages}
            onChange={set("agent_packages")}
          />
        </Definitions>
      )}
      {isData(doc[settings]) && (
        <div className="ruled">
          <More label="As JSON">
            <JsonField
              label="Settings"
              schema={{}}
              value={outsideGraph}
              onChange={(value) => isData(value) && set(settings)(withField(value, "graph", graph))}
            />
          </More>
        </div>
      )}
    </>
  );
}
