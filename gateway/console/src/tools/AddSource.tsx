import { useState } from "react";
import { call, path } from "../api/client";
import type { Data } from "../api/json";
import { useApps, useSources } from "../api/queries";
import { SchemaForm } from "../forms/Field";
import type { Schema } from "../forms/schema";
import { Cards } from "../ui/Cards";
import { Dialog } from "../ui/Dialog";
import { FileButton } from "../ui/Files";
import { TextInput } from "../ui/Labelled";
import { Notice } from "../ui/Notice";

const KINDS = [
  { value: "mcp", title: "MCP server", about: "At a URL, or a program on the server's machine." },
  { value: "openapi", title: "OpenAPI document", about: "Each of its operations becomes a tool." },
  { value: "app", title: "App", about: "One of your apps, as a tool of the others." },
];

const secret: Schema = { type: "string", format: "secret" };
const secrets: Schema = { type: "object", additionalProperties: secret, "x-more": true };
const ACCESS = {
  bearer: { ...secret, title: "Bearer token", description: "If it needs one. It is stored encrypted." },
  headers: secrets,
};
const CONFIGS: Record<string, Schema["properties"]> = {
  mcp: {
    url: { type: "string", title: "URL" },
    ...ACCESS,
    command: { type: "array", items: { type: "string" }, title: "Or a program and its arguments", "x-more": true },
    env: { ...secrets, title: "Its environment" },
  },
  openapi: {
    base_url: { type: "string", title: "Base URL", description: "In place of the document's first server." },
    ...ACCESS,
  },
};

const base64 = async (file: File) =>
  btoa(Array.from(new Uint8Array(await file.arrayBuffer()), (byte) => String.fromCharCode(byte)).join(""));

export function AddSource({ onAdded, onClose }: { onAdded: (name: string) => void; onClose: () => void }) {
  const [name, setName] = useState("");
  const [kind, setKind] = useState("mcp");
  const [config, setConfig] = useState<Data>({});
  const [file, setFile] = useState<File>();
  const apps = useApps().data?.apps ?? [];
  const isTaken = useSources().data?.sources.some((one) => one.name === name.trim());
  const properties = CONFIGS[kind] ?? {
    app: { enum: apps.map((app) => app.id), "x-labels": apps.map((app) => app.name) },
  };

  async function add() {
    await call("PUT", path`/tools/${name.trim()}`, { kind, config, content: file && (await base64(file)) });
    onAdded(name.trim());
  }

  function changeKind(chosen: string) {
    setKind(chosen);
    setConfig({});
    setFile(undefined);
  }

  return (
    <Dialog title="Add tools" verb={isTaken ? "Replace" : "Add"} act={add} onClose={onClose}>
      <TextInput
        label="Name"
        help={isTaken ? "A source has this name already." : "Apps name its tools by this."}
        required
        value={name}
        onChange={setName}
      />
      <Cards label="Kind" choices={KINDS} value={kind} onChange={changeKind} />
      {kind === "openapi" && (
        <FileButton accept=".yml,.yaml,.json" onFiles={([chosen]) => setFile(chosen)}>
          {file?.name ?? "Choose the document"}
        </FileButton>
      )}
      <SchemaForm
        key={kind}
        schema={{ properties }}
        value={config}
        onChange={(changed) => setConfig(changed as Data)}
      />
      {"command" in config && <Notice tone="warning">The program runs unconfined, with the server's rights.</Notice>}
    </Dialog>
  );
}
