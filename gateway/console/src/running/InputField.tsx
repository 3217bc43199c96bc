import { Paperclip, X } from "lucide-react";
import { post } from "../api/client";
import { asData, asText, type Data } from "../api/json";
import { useAction } from "../api/queries";
import type { Input } from "../api/types";
import { Field } from "../forms/Field";
import type { Schema } from "../forms/schema";
import { Button } from "../ui/Button";
import { FileButton } from "../ui/Files";
import { words } from "../ui/format";
import { Labelled } from "../ui/Labelled";

export type Upload = (file: File) => Promise<Data>;

/** It gives the file as a run takes it, with a name to show. */
export const uploader =
  (route: string, token?: string): Upload =>
  async (file) => {
    const about = new URLSearchParams({ name: file.name, mime_type: file.type });
    const { id } = (await post<{ file: { id: string } }>(`${route}?${about}`, file, { token })).file;
    return { transfer_method: "local_file", upload_file_id: id, filename: file.name };
  };

const SCHEMAS: Record<string, Schema> = {
  "text-input": { type: "string" },
  paragraph: { type: "string", format: "prose" },
  number: { type: "number" },
  checkbox: { type: "boolean" },
};

interface Props {
  input: Input;
  value: unknown;
  onChange: (value: unknown) => void;
  upload: Upload;
}

/** An input of a run, or a field of a form. */
export function InputField({ input, value, onChange, upload }: Props) {
  const [label, isList] = [input.label || words(input.variable), input.type === "file-list"];
  if (!input.type.startsWith("file")) {
    const schema = input.type === "select" ? { enum: input.options } : (SCHEMAS[input.type] ?? { format: "json" });
    return (
      <Field
        label={label}
        schema={{ ...schema, default: input.default }}
        required={input.required}
        value={value}
        onChange={onChange}
      />
    );
  }
  const files = [value ?? []].flat().map(asData);
  const set = (changed: Data[]) => onChange(isList ? changed : changed.at(-1));
  return (
    <Labelled label={label} required={input.required}>
      {(id) => (
        <div className="chips">
          <Attach id={id} multiple={isList} upload={upload} onUploaded={(more) => set([...files, ...more])}>
            {isList ? "Add files" : "Choose a file"}
          </Attach>
          <Attached files={files} onChange={set} />
        </div>
      )}
    </Labelled>
  );
}

export function Attach({
  upload,
  onUploaded,
  ...rest
}: {
  upload: Upload;
  onUploaded: (files: Data[]) => void;
  id?: string;
  title?: string;
  multiple?: boolean;
  children?: string;
}) {
  const uploading = useAction(async (files: File[]) => onUploaded(await Promise.all(files.map(upload))));
  return <FileButton icon={Paperclip} busy={uploading.isPending} onFiles={uploading.mutate} {...rest} />;
}

export const Attached = ({ files, onChange }: { files: Data[]; onChange: (files: Data[]) => void }) =>
  files.map((file, index) => (
    <span key={asText(file.upload_file_id)} className="chip">
      <span className="clip">{asText(file.filename)}</span>
      <Button icon={X} title={`Remove ${asText(file.filename)}`} onClick={() => onChange(files.toSpliced(index, 1))} />
    </span>
  ));
