import { KeyRound, Puzzle } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { call, path, post } from "../api/client";
import { queryClient, useGet } from "../api/queries";
import type { Tool } from "../api/types";
import { Field } from "../forms/Field";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { FileButton, FileDrop } from "../ui/Files";
import { Notice } from "../ui/Notice";
import { Empty, Loaded, Page } from "../ui/Page";
import { Remove } from "../ui/Remove";

interface Plugin {
  name: string;
  version: string;
  label: string;
  description: string;
  tools: Tool[];
  strategies: { name: string }[];
  credentials: {
    name: string;
    type: string;
    label: string;
    help: string;
    required: boolean;
    options: string[];
    is_set: boolean;
  }[];
}

const forgetStrategies = () => queryClient.removeQueries({ queryKey: ["/palette"] });

export function PluginsPage() {
  const [file, setFile] = useState<File>();
  const choose = ([chosen]: File[]) => setFile(chosen);

  const install = () => post("/plugins", file).then(forgetStrategies);

  const button = (
    <FileButton look="primary" accept=".difypkg" onFiles={choose}>
      Install
    </FileButton>
  );
  return (
    <Page title="Plugins" about="Dify plugins bring tools and agent strategies." actions={button}>
      <FileDrop icon={Puzzle} text="Drop to install" onFiles={choose} />
      <Loaded query={useGet<{ plugins: Plugin[] }>("/plugins")}>
        {({ plugins }) =>
          plugins.length ? (
            plugins.map((plugin) => <PluginCard key={plugin.name} plugin={plugin} />)
          ) : (
            <div className="card dashed">
              <Empty icon={Puzzle} title="No plugins">
                Drop a <code>.difypkg</code> file here to install it.
              </Empty>
            </div>
          )
        }
      </Loaded>
      {file && (
        <Dialog title={`Install ${file.name}?`} verb="Install" act={install} onClose={() => setFile(undefined)}>
          <Notice tone="warning">
            A plugin is your own trusted program. It runs unconfined, with the server's rights, files and network.
          </Notice>
          <p className="muted">Its packages are fetched first, which can take a few minutes.</p>
        </Dialog>
      )}
    </Page>
  );
}

function PluginCard({ plugin }: { plugin: Plugin }) {
  const [editing, setEditing] = useState(false);
  const lacksCredentials = plugin.credentials.some((one) => one.required && !one.is_set);
  return (
    <section className="card stack tight padded" aria-label={plugin.name}>
      <div className="row">
        <h2 className="grow clip">
          {plugin.label || plugin.name} <small>{`${plugin.name} ${plugin.version}`}</small>
        </h2>
        {lacksCredentials && (
          <span className="badge status" data-status="paused">
            Needs credentials
          </span>
        )}
        {plugin.credentials.length > 0 && (
          <Button icon={KeyRound} onClick={() => setEditing(true)}>
            Credentials
          </Button>
        )}
        {plugin.tools.length > 0 && (
          <Link className="button plain" href={path`/tools?source=${plugin.name}`}>
            Try its tools
          </Link>
        )}
        <Remove onRemoved={forgetStrategies} what={plugin.name} route={path`/tools/${plugin.name}`}>
          Its credentials and all that it has stored go with it, and apps that use it cannot run.
        </Remove>
      </div>
      <p className="muted">{plugin.description}</p>
      <div className="chips">
        {[
          ...plugin.tools.map((tool) => tool.name.name),
          ...plugin.strategies.map(({ name }) => `strategy ${name}`),
        ].map((name) => (
          <span key={name} className="chip">
            {name}
          </span>
        ))}
      </div>
      {editing && <Credentials plugin={plugin} onClose={() => setEditing(false)} />}
    </section>
  );
}

function Credentials({ plugin, onClose }: { plugin: Plugin; onClose: () => void }) {
  const [credentials, setCredentials] = useState<Record<string, unknown>>({});
  const save = () => call("PUT", path`/tools/${plugin.name}`, { kind: "plugin", config: { credentials } });
  return (
    <Dialog title={`Credentials of ${plugin.name}`} verb="Save" act={save} onClose={onClose}>
      <p className="muted">They are stored encrypted, and never shown. One that you do not touch stays as it is.</p>
      {plugin.credentials.map(({ name, type, label, help, required, options, is_set }) => (
        <Field
          key={name}
          label={`${label || name}${is_set ? " (set)" : ""}`}
          required={required && !is_set}
          schema={{
            type: "string",
            description: help,
            format: type === "secret-input" ? "secret" : undefined,
            enum: type === "boolean" ? ["true", "false"] : options.length ? options : undefined,
          }}
          value={credentials[name]}
          onChange={(value) => setCredentials({ ...credentials, [name]: value })}
        />
      ))}
    </Dialog>
  );
}
