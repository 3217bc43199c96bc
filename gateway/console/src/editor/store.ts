/** The open document, its history, and what is selected in it. */
import { produce } from "immer";
import { create } from "zustand";
import type { Data } from "../api/json";
import type { Check } from "../api/types";
import { Graph } from "../graph/Graph";
import { arrange, isPlaced } from "../graph/geometry";

const UNDO_STEPS = 200;
const PAUSE_MS = 1000;

export interface Opened {
  /** Empty for a file that is not an app yet. */
  appId: string;
  /** The version whose secrets and comments the document keeps. */
  baseId: string;
  /** The version that publishing is meant to replace. */
  replacesId: string;
  doc: Data;
  /** The version that holds this very document, if one does. */
  storedId: string;
}

interface Editor extends Omit<Opened, "storedId"> {
  graph: Graph;
  /** By document, the version that holds it. */
  stored: Map<Data, string>;
  past: Data[];
  future: Data[];
  /** Ids of nodes and keys of edges. */
  selected: string[];
  panel: "settings" | "run";
  check: Check | null;
}

export const useEditor = create<Editor>(() => ({}) as Editor);
const { getState: get, setState: set } = useEditor;

export const useIsPublished = () => useEditor((state) => state.stored.get(state.doc) === state.replacesId);

let lastEdit = { group: "", at: 0 };
let isDragging = false;

export function open({ storedId, ...opened }: Opened, panel: Editor["panel"] = "settings") {
  const doc = isPlaced(opened.doc) ? opened.doc : produce(opened.doc, arrange);
  const stored = new Map(storedId ? [[doc, storedId]] : []);
  set({ ...opened, doc, graph: new Graph(doc), stored, past: [], future: [], selected: [], panel, check: null });
  endGroup();
}

/** Edits of one group in quick succession, such as the keys of a word, are undone together. So is a drag. */
export function edit<T>(change: (draft: Data) => T, group = ""): T {
  const { doc: before, past } = get();
  let result: T | undefined;
  const doc = produce(before, (draft) => {
    result = change(draft);
  });
  if (doc !== before) {
    const goesOn = isDragging
      ? lastEdit.at > 0
      : group && group === lastEdit.group && Date.now() - lastEdit.at < PAUSE_MS;
    lastEdit = { group, at: Date.now() };
    show(doc, goesOn ? past : [...past, before].slice(-UNDO_STEPS), []);
  }
  return result as T;
}

export function beginDrag() {
  endGroup();
  isDragging = true;
}

export function endGroup() {
  lastEdit = { group: "", at: 0 };
  isDragging = false;
}

export function undo() {
  const { doc, past, future } = get();
  endGroup();
  if (past.length) show(past.at(-1) as Data, past.slice(0, -1), [doc, ...future]);
}

export function redo() {
  const { doc, past, future } = get();
  endGroup();
  if (future[0]) show(future[0], [...past, doc], future.slice(1));
}

function show(doc: Data, past: Data[], future: Data[]) {
  set({ doc, graph: new Graph(doc), past, future });
}

export const select = (...selected: string[]) => set({ selected, panel: "settings" });
export const showPanel = (panel: Editor["panel"]) => set({ panel });
