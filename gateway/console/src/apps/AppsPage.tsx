import { useMutation } from "@tanstack/react-query";
import { FileUp, Plus, Workflow } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { useApps } from "../api/queries";
import type { App } from "../api/types";
import { NodeIcon } from "../graph/NodeIcon";
import { hasDraft } from "../shell/unsaved";
import { Button } from "../ui/Button";
import { FileButton, FileDrop, tryEach } from "../ui/Files";
import { modeName, when } from "../ui/format";
import { Failure } from "../ui/Notice";
import { Empty, Loaded, Page } from "../ui/Page";
import { createApp, importFile } from "./importing";
import { NewApp } from "./NewApp";

const LOOKS_LIKE: Record<string, string> = {
  workflow: "if-else",
  "advanced-chat": "answer",
  "agent-chat": "agent",
  agent: "agent",
};

/** One file opens in the editor. Several are only added to the list. */
const importAll = (files: File[]) => tryEach(files, files.length > 1 ? createApp : importFile);

export function AppsPage() {
  const [apps, importing] = [useApps(), useMutation({ mutationFn: importAll })];
  const [creating, setCreating] = useState(false);
  const [search, setSearch] = useState("");
  const actions = (
    <div className="row">
      <FileButton accept=".yml,.yaml,.json" multiple busy={importing.isPending} onFiles={importing.mutate}>
        Import
      </FileButton>
      <Button look="primary" icon={Plus} onClick={() => setCreating(true)}>
        New app
      </Button>
    </div>
  );
  const matches = (app: App) => app.name.toLowerCase().includes(search.trim().toLowerCase());
  return (
    <Page
      title="Apps"
      about="Drop a file that Dify has exported anywhere on this page, or draw an app of your own."
      actions={actions}
    >
      <FileDrop icon={FileUp} text="Drop to import" onFiles={importing.mutate} />
      <Failure error={importing.data ?? null} />
      <Loaded query={apps}>
        {({ apps }) =>
          apps.length ? (
            <>
              <input
                type="search"
                className="filter"
                aria-label="Find an app"
                placeholder="Find an app…"
                value={search}
                onChange={(event) => setSearch(event.target.value)}
              />
              <div className="tiles">
                {apps
                  .filter(matches)
                  .toReversed()
                  .map((app) => (
                    <Tile key={app.id} app={app} />
                  ))}
              </div>
              {!apps.some(matches) && <p className="muted">No app has that name.</p>}
            </>
          ) : (
            <div className="card dashed">
              <Empty icon={Workflow} title="No apps yet">
                Drop a <code>.yml</code> file here to run it unchanged, or begin with an empty canvas.
              </Empty>
            </div>
          )
        }
      </Loaded>
      {creating && <NewApp onClose={() => setCreating(false)} />}
    </Page>
  );
}

const Tile = ({ app }: { app: App }) => (
  <Link href={`/apps/${app.id}`} className="card tile">
    <div className="row">
      <NodeIcon type={LOOKS_LIKE[app.mode] ?? "llm"} />
      <strong className="clip">{app.name}</strong>
    </div>
    <div className="row">
      <span className="badge">{modeName(app.mode)}</span>
      <small className="grow">
        v{app.version}
        {hasDraft(app.id) && ", edited"}
      </small>
      <small>{when(app.create_time)}</small>
    </div>
  </Link>
);
