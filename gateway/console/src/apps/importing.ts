import { navigate } from "wouter/use-browser-location";
import { ApiError, post } from "../api/client";
import { type Data, isData } from "../api/json";
import { hasGraph } from "../graph/document";

/** Keys that were made since the page loaded, by app. The server shows each only once. */
export const newKeys = new Map<string, string>();

/** A file that could never run, while it is being mended. It may hold secrets, and so is kept in memory alone. */
export const refused: { file?: { name: string; text: string; doc: Data } } = {};

export async function createApp(file: Blob) {
  const { id, api_key } = await post<{ id: string; api_key: string }>("/apps", file);
  newKeys.set(id, api_key);
  return id;
}

export const openApp = (id: string) => navigate(`/console/apps/${id}`);

export async function createFrom(document: Data, original = "") {
  const { file } = await post<{ file: string }>("/documents/write", { document, original });
  openApp(await createApp(new Blob([file])));
}

/** A file with faults in its graph opens on the canvas, where they are shown on its nodes. */
export async function importFile(file: File) {
  try {
    openApp(await createApp(file));
  } catch (error) {
    if (!(error instanceof ApiError && error.code === "invalid_app")) throw error;
    const { document } = await post<{ document: unknown }>("/documents/read", file);
    if (!isData(document) || !hasGraph(document)) throw error;
    refused.file = { name: file.name, text: await file.text(), doc: document };
    navigate("/console/apps/mend");
  }
}
