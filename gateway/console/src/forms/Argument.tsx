import { Variable } from "lucide-react";
import { asData, isData } from "../api/json";
import { Button } from "../ui/Button";
import { Field } from "./Field";
import type { FieldProps } from "./schema";

/** A parameter of a tool or a strategy, as Dify writes it: `{type, value}`, where the value may be a variable. */
export function Argument({ schema, value, onChange, textType = "mixed", ...rest }: FieldProps & { textType?: string }) {
  const entry = isData(value) && "type" in value ? value : { value }; // Older files hold bare values.
  const isVariable = entry.type === "variable" || (entry.value == null && schema.format === "selector");
  const isText = schema.type === "string" && !schema.enum;
  const fixed = isText || entry.type === "mixed" ? textType : "constant";
  const set = (type: string, changed: unknown) => onChange({ ...asData(entry), type, value: changed ?? null });
  return (
    <div className="argument">
      <Field
        {...rest}
        schema={
          isVariable
            ? { type: "array", format: "selector", description: schema.description }
            : isText
              ? { format: "line", ...schema }
              : schema
        }
        value={entry.value}
        onChange={(changed) => set(isVariable ? "variable" : fixed, changed)}
      />
      {schema.format !== "selector" && (isVariable || !isText) && (
        <Button
          icon={Variable}
          title="Take it from a variable"
          aria-pressed={isVariable}
          onClick={() => (isVariable ? set(fixed, null) : set("variable", []))}
        />
      )}
    </div>
  );
}
