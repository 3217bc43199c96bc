/** Edits that are not published outlast a reload, in this tab's storage. */
import { useEffect } from "react";
import { call, path } from "../api/client";
import { type Data, parse, stringify } from "../api/json";
import { toast } from "../ui/Toasts";
import { currentVersion } from "./saving";
import { type Opened, useEditor } from "./store";

const QUIET_MS = 500;
const keyOf = (appId: string, versionId: string) => `tailrace.draft.${appId}.${versionId}`;

/** The draft, or else the version that is asked for, or else the current one. */
export async function load(appId: string, versionId: string): Promise<Opened> {
  const draft = sessionStorage.getItem(keyOf(appId, versionId));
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

const discard = (appId: string, versionId: string) => sessionStorage.removeItem(keyOf(appId, versionId));

export function useDraft(versionId: string) {
  useEffect(() => {
    let [timer, state] = [0, useEditor.getState()];

    function keep() {
      const { appId, baseId, replacesId, doc, stored } = state;
      const storedId = stored.get(doc) ?? "";
      discard(appId, versionId);
      if (storedId === replacesId || storedId === baseId) return;
      try {
        sessionStorage.setItem(keyOf(appId, versionId), stringify({ appId, baseId, replacesId, doc, storedId }));
      } catch {
        toast("This app is too large for the browser to keep its edits. Run or publish it before you leave.", "danger");
      }
    }

    function leave(event: Event) {
      keep();
      if (!state.stored.has(state.doc)) event.preventDefault();
    }

    const unsubscribe = useEditor.subscribe((changed) => {
      state = changed;
      clearTimeout(timer);
      timer = setTimeout(keep, QUIET_MS);
    });
    addEventListener("beforeunload", leave);
    return () => {
      unsubscribe();
      clearTimeout(timer);
      removeEventListener("beforeunload", leave);
      keep();
    };
  }, [versionId]);
}
