import { type ComponentType, use } from "react";
import { asText } from "../api/json";
import { AgentTools } from "./AgentTools";
import { ListField, MapField } from "./collections";
import { DatasetsField } from "./DatasetsField";
import { ModelField } from "./ModelField";
import { Fields, ObjectField } from "./ObjectField";
import { SelectorField, TemplateField } from "./references";
import { BooleanField, ChoiceField, JsonField, NameField, NumberField, SecretField, TextField } from "./scalars";
import { Definitions, type FieldProps, fits, resolve, type Schema } from "./schema";

/** The form of an object. It changes only the fields that are edited, and leaves those that the schema lacks. */
export function SchemaForm({ schema, ...rest }: Pick<FieldProps, "schema" | "value" | "onChange">) {
  return (
    <Definitions value={schema.$defs ?? {}}>
      <Fields schema={schema} {...rest} />
    </Definitions>
  );
}

export function Field(props: FieldProps) {
  const schema = narrowed(resolve(props.schema, use(Definitions)), props);
  if (schema.format === "hidden") return null;
  const Control = fits(schema, props.value) ? controlFor(schema, props.value) : JsonField;
  return <Control {...props} schema={schema} />;
}

/** Some values take their kind from a field beside them. */
function narrowed(schema: Schema, { beside = {} }: FieldProps): Schema {
  if (schema.format !== "sourced" && schema.format !== "typed") return schema;
  if ([beside.input_type, beside.value_type].includes("variable")) return { type: "array", format: "selector" };
  const type = asText(beside.var_type ?? beside.value_type);
  if (type === "secret") return { type: "string", format: "secret" };
  return ["number", "boolean", "string"].includes(type)
    ? { type }
    : { format: /array|object/.test(type) ? "json" : undefined };
}

function controlFor({ format, type, ...schema }: Schema, value: unknown): ComponentType<FieldProps> {
  if (format === "selector") return SelectorField;
  if (format === "template" || format === "line") return TemplateField;
  if (format === "model") return ModelField;
  if (format === "datasets") return DatasetsField;
  if (format === "tools") return AgentTools;
  if (format === "secret") return SecretField;
  if (format === "name") return NameField;
  if (format === "json") return JsonField;
  if (schema.enum) return ChoiceField;
  if (schema.properties) return ObjectField;
  if (type === "object") return typeof schema.additionalProperties === "object" ? MapField : JsonField;
  if (type === "array") return schema.items ? ListField : JsonField;
  if (type === "boolean") return BooleanField;
  if (type === "number" || type === "integer") return NumberField;
  return type === "string" || value == null || typeof value === "string" ? TextField : JsonField;
}
