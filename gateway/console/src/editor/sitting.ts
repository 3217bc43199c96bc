/** The runs that were made from an app's editor. They outlast a reload, so that their streams are picked up again. */
import { create } from "zustand";
import { type Data, parse, stringify } from "../api/json";
import { useEditor } from "./store";

interface Sitting {
  runs: string[];
  conversationId: string;
  inputs: Data;
}

const KEY = "tailrace.sittings";
const NONE: Sitting = { runs: [], conversationId: "", inputs: {} };

const useSittings = create<Record<string, Sitting>>(() => parse(sessionStorage.getItem(KEY) ?? "{}"));
useSittings.subscribe((all) => sessionStorage.setItem(KEY, stringify(all)));

export const sittingOf = (appId: string) => useSittings.getState()[appId] ?? NONE;

export function useSitting() {
  const appId = useEditor((state) => state.appId);
  return useSittings((all) => all[appId] ?? NONE);
}

/** Apart from the sitting, which changes with each key that is typed in an input. */
export function useLastRun() {
  const appId = useEditor((state) => state.appId);
  return useSittings((all) => all[appId]?.runs.at(-1));
}

export function updateSitting(appId: string, changes: Partial<Sitting>) {
  useSittings.setState({ [appId]: { ...sittingOf(appId), ...changes } });
}
