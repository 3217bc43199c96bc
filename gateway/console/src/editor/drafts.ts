/** Edits that are not published outlast a reload, in this tab's storage. */
import { useEffect } from "react";
import { call, path } from "../api/client";
import { type Data, parse, stringify } from "../api/json";
import { draftKey, useUnsaved } from "../shell/unsaved";
import { toast } from "../ui/Toasts";
import { currentVersion } from "./saving";
import { type Opened, useEditor } from "./store";

const QUIET_MS = 500;

/** The draft, or else the version that is asked for, or else the current one. */
export async function load(appId: string, versionId: string): Promise<Opened> {
  const draft = sessionStorage.getItem(draftKey(appId, versionId));
  return draft ? parse<Opened>(draft) : fetchVersion(appId, versionId);
}

export async function fetchVersion(appId: string, versionId: string): Promise<Opened> {
  const { document, version_id } = await call<{ document: Data; version_id: string }>(
    "GET",
    path`/apps/${appId}/document?version_id=${versionId}`,
  );
  return {
    appId,
    doc: document,
    baseId: version_id,
    storedId: version_id,
    replacesId: versionId ? await currentVersion(appId) : version_id,
  };
}

/** False if no version holds the document. */
function keep(versionId: string, { appId, baseId, replacesId, doc, stored } = useEditor.getState()) {
  const [key, storedId] = [draftKey(appId, versionId), stored.get(doc) ?? ""];
  sessionStorage.removeItem(key);
  if (storedId === replacesId || storedId === baseId) return true;
  try {
    sessionStorage.setItem(key, stringify({ appId, baseId, replacesId, doc, storedId }));
  } catch {
    toast("This app is too large for the browser to keep its edits. Run or publish it before you leave.", "danger");
  }
  return storedId !== "";
}

export function useDraft(versionId: string) {
  useUnsaved(() => !keep(versionId));
  useEffect(() => {
    let [timer, state] = [0, useEditor.getState()];
    const unsubscribe = useEditor.subscribe((changed) => {
      state = changed;
      clearTimeout(timer);
      timer = setTimeout(() => keep(versionId), QUIET_MS);
    });
    return () => {
      unsubscribe();
      clearTimeout(timer);
      keep(versionId, state);
    };
  }, [versionId]);
}
