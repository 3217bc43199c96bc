import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { post } from "../api/client";
import type { Form } from "../api/events";
import { asData, asList, asText, type Data } from "../api/json";
import type { Input } from "../api/types";
import { More } from "../forms/ObjectField";
import { Button } from "../ui/Button";
import { when } from "../ui/format";
import { Markdown } from "../ui/Markdown";
import { Failure } from "../ui/Notice";
import { InputField, uploader } from "./InputField";

const SLOT = /\{\{#\$output\.(\w+)#\}\}/;

function inputOf(field: Data, defaults: Data): Input {
  const [variable, type] = [asText(field.output_variable_name), asText(field.type)];
  const isText = !["select", "file", "file-list"].includes(type);
  return {
    variable,
    type: isText ? "paragraph" : type,
    required: type === "select" || type === "file",
    default: isText ? (defaults[variable] ?? asData(field.default).value) : undefined,
    options: asList(asData(field.option_source).value).map(asText),
  };
}

interface Props {
  form: Form;
  /** The pass that opens it. */
  pass: string;
  onSent?: () => void;
  children?: ReactNode;
}

/** A run's question to a person. */
export function HumanForm({ form, pass, onSent, children }: Props) {
  const [values, setValues] = useState<Data>({});
  const sending = useMutation({
    mutationFn: (action: string) => post("/review", { action, inputs: values }, { token: pass }),
    onSuccess: onSent,
  });
  const inputs = form.fields.map((field) => inputOf(field, form.defaults));
  // Text and the names of fields, in turns. Those that the text does not place come after it.
  const placed = form.content.split(SLOT);
  const unplaced = inputs.filter(({ variable }) => !placed.some((part, index) => index % 2 && part === variable));
  const field = (input: Input, key: string | number) => (
    <InputField
      key={key}
      input={input}
      value={values[input.variable]}
      upload={uploader("/review/files", pass)}
      onChange={(value) => setValues((old) => ({ ...old, [input.variable]: value }))}
    />
  );
  return (
    <fieldset className="stack human-form" aria-label="Form" disabled={sending.isPending || sending.isSuccess}>
      {placed.map((part, index) => {
        const [input, text] =
          index % 2 ? [inputs.find((one) => one.variable === part), `{{#$output.${part}#}}`] : [undefined, part];
        // biome-ignore lint/suspicious/noArrayIndexKey: The parts never move.
        return input ? field(input, index) : text.trim() && <Markdown key={index} text={text} />;
      })}
      {unplaced.map((input) => field(input, input.variable))}
      {/* Markdown hides some of what a person is asked to approve, such as the address and the title of a link. */}
      <More label="As it was written">
        <p className="passage">{form.content}</p>
      </More>
      <Failure error={sending.error} />
      <div className="chips">
        {form.actions.map(({ id, title, button_style }) => (
          <Button
            key={id}
            look={button_style === "primary" ? "primary" : "plain"}
            busy={sending.isPending && sending.variables === id}
            onClick={() => sending.mutate(id)}
          >
            {title || id}
          </Button>
        ))}
      </div>
      <div className="row">
        <small className="grow">Open until {when(form.expire_time)}</small>
        {children}
      </div>
    </fieldset>
  );
}
