/** The open document and the server: checking it as it changes, and storing it. */
import { useEffect } from "react";
import { call, path, post } from "../api/client";
import type { AppDetail, Check, Version } from "../api/types";
import { toast } from "../ui/Toasts";
import { useEditor } from "./store";

const QUIET_MS = 300;

export async function check(signal?: AbortSignal) {
  const { appId, baseId, doc } = useEditor.getState();
  const found = await post<Check>("/documents/check", { app_id: appId, base_id: baseId, document: doc }, { signal });
  if (useEditor.getState().doc === doc) useEditor.setState({ check: found });
}

export function useChecking() {
  const doc = useEditor((state) => state.doc);
  useEffect(() => {
    const stale = new AbortController();
    const delay = useEditor.getState().check && doc ? QUIET_MS : 0;
    const timer = setTimeout(
      () => check(stale.signal).catch((error) => stale.signal.aborted || toast(error.message, "danger")),
      delay,
    );
    return () => {
      clearTimeout(timer);
      stale.abort();
    };
  }, [doc]);
}

async function save(options: { publish?: boolean; replaces_id?: string }) {
  const { appId, baseId, doc } = useEditor.getState();
  const request = { base_id: baseId, document: doc, ...options };
  const { version } = await post<{ version: Version }>(path`/apps/${appId}/document`, request).catch((error) => {
    // Its line is of a file that nobody sees.
    throw error.code === "invalid_app"
      ? new Error(error.message.replace(/^Line \d+/, "This could not run yet"))
      : error;
  });
  if (useEditor.getState().appId === appId) {
    useEditor.setState(({ stored, replacesId }) => ({
      stored: new Map(stored).set(doc, version.id),
      replacesId: options.publish ? version.id : replacesId,
    }));
  }
  return version;
}

/** The version to run the document as. Edits get one that the app's callers do not. */
export async function versionToRun() {
  const { doc, stored } = useEditor.getState();
  return stored.get(doc) ?? (await save({})).id;
}

export async function publish(overOthers = false) {
  const version = await save({ publish: true, replaces_id: overOthers ? "" : useEditor.getState().replacesId });
  toast(`Version ${version.number} is published`);
}

/** A binding makes a new version of the same file, which then stands for the document that the old one did. */
export async function bind(kind: string, name: string, value: string) {
  const { appId, stored, replacesId } = useEditor.getState();
  const wasCurrent = (await currentVersion(appId)) === replacesId;
  const { version } = await post<{ version: Version }>(path`/apps/${appId}/bindings`, { kind, name, value });
  const published = [...stored].filter(([, id]) => wasCurrent && id === replacesId);
  useEditor.setState({
    stored: new Map(published.map(([doc]) => [doc, version.id])),
    replacesId: wasCurrent ? version.id : replacesId,
  });
  await check();
}

export async function currentVersion(appId: string) {
  const { app, versions } = await call<AppDetail>("GET", path`/apps/${appId}`);
  return versions.find((one) => one.number === app.version)?.id ?? "";
}
