/** Edits that only this tab has. Whatever page it shows, it asks before it loses them. */
import { useEffect, useEffectEvent } from "react";

const DRAFT = "tailrace.draft.";
const holders = new Set<() => boolean>();

export const draftKey = (appId: string, versionId: string) => `${DRAFT}${appId}.${versionId}`;

/** Made from that version, or from any. */
export const hasDraft = (appId: string, versionId = "") =>
  Object.keys(sessionStorage).some((key) => key.startsWith(draftKey(appId, versionId)));

/** For a page that holds edits in memory. */
export function useUnsaved(isUnsaved: () => boolean) {
  const ask = useEffectEvent(isUnsaved);
  useEffect(() => {
    const holder = () => ask();
    holders.add(holder);
    return () => void holders.delete(holder);
  }, []);
}

export const hasUnsaved = () =>
  [...holders].some((isUnsaved) => isUnsaved()) ||
  Object.entries(sessionStorage).some(([key, draft]) => key.startsWith(DRAFT) && !JSON.parse(draft).storedId);

addEventListener("beforeunload", (event) => hasUnsaved() && event.preventDefault());
