import { useEffect, useState } from "react";
import { createPortal } from "react-dom";
import { Link, useLocation, useSearchParams } from "wouter";
import { path } from "../api/client";
import { useGet } from "../api/queries";
import type { AppDetail } from "../api/types";
import { Actions } from "../editor/Actions";
import { fetchVersion, load, useDraft } from "../editor/drafts";
import { Editor } from "../editor/Editor";
import { sittingOf } from "../editor/sitting";
import { open } from "../editor/store";
import { RunsPage } from "../runs/RunsPage";
import { modeName } from "../ui/format";
import { Loaded, Loading, Unloaded } from "../ui/Page";
import { AccessPage } from "./AccessPage";
import { VersionsPage } from "./VersionsPage";

const TABS = { "": "Editor", runs: "Runs", versions: "Versions", access: "Access" };

export default function AppPage({ id, tab = "" }: { id: string; tab?: string }) {
  const [actions, setActions] = useState<HTMLElement | null>(null);
  const versionId = useSearchParams()[0].get("version") ?? "";
  return (
    <Loaded query={useGet<AppDetail>(path`/apps/${id}`)}>
      {(detail) => (
        <>
          <header className="bar">
            <h1 className="clip">{detail.app.name}</h1>
            <span className="badge">{modeName(detail.app.mode)}</span>
            {versionId && !tab && (
              <span className="badge">From version {detail.versions.find((one) => one.id === versionId)?.number}</span>
            )}
            <nav className="tabs grow" aria-label="App">
              {Object.entries(TABS).map(([name, label]) => (
                <Link
                  key={name}
                  href={`/apps/${id}${name && `/${name}`}${versionId && path`?version=${versionId}`}`}
                  aria-current={name === tab ? "page" : undefined}
                >
                  {label}
                </Link>
              ))}
            </nav>
            <div className="row" ref={setActions} />
          </header>
          {tab === "runs" && <RunsPage appId={id} />}
          {tab === "versions" && <VersionsPage {...detail} />}
          {tab === "access" && <AccessPage {...detail} />}
          {!tab && <title>{`${detail.app.name} · Tailrace`}</title>}
          {!tab && actions && <Opening key={versionId} id={id} versionId={versionId} actions={actions} />}
        </>
      )}
    </Loaded>
  );
}

interface Props {
  id: string;
  versionId: string;
  /** Where the editor's buttons go. */
  actions: HTMLElement;
}

function Opening(props: Props) {
  const { id, versionId } = props;
  const [state, setState] = useState<"loading" | "open" | Error>("loading");
  useEffect(() => {
    let isWanted = true;
    load(id, versionId).then((opened) => {
      if (!isWanted) return;
      open(opened, sittingOf(id).runs.length ? "run" : "settings");
      setState("open");
    }, setState);
    return () => {
      isWanted = false;
    };
  }, [id, versionId]);
  return state === "open" ? <Editing {...props} /> : state === "loading" ? <Loading /> : <Unloaded error={state} />;
}

function Editing({ id, versionId, actions }: Props) {
  const [, navigate] = useLocation();
  useDraft(versionId);

  const showCurrent = () => versionId && navigate(`/apps/${id}`, { replace: true });

  async function goBack() {
    open(await fetchVersion(id, ""));
    showCurrent();
  }

  return (
    <>
      {createPortal(<Actions onDiscard={goBack} onPublished={showCurrent} />, actions)}
      <Editor />
    </>
  );
}
