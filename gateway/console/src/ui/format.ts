import type { Usage } from "../api/events";
import type { Label } from "../api/types";

export const count = (number: number, noun: string) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const secondsOf = (duration?: string) => Number.parseFloat(duration ?? "0");

export function duration(seconds: number) {
  if (seconds < 0.001) return "<1 ms";
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  return seconds < 3600 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export const tokensOf = (usage?: Usage) => Number(usage?.prompt_tokens ?? 0) + Number(usage?.completion_tokens ?? 0);

export const priceOf = (usage?: Usage) => Number(usage?.prompt_price ?? 0) + Number(usage?.completion_price ?? 0);

const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
export const when = (time: string | number) => dates.format(new Date(time));

/** The end of an id. The beginning is a time, which neighbours share. */
export const shortId = (id: string) => id.slice(-8);

export function words(name: string) {
  const text = name
    .replace(/_(variable_)?selector$/, "")
    .replaceAll("_", " ")
    .trim();
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** In the first of the browser's languages that the label has. */
export function localised(label?: Label | null) {
  const keys = Object.keys(label ?? {});
  for (const tag of navigator.languages) {
    const { language, script, region } = new Intl.Locale(tag).maximize();
    const exact = keys.find((key) => key === `${language}_${script}` || key === `${language}_${region}`);
    const key = exact ?? keys.find((key) => key.startsWith(`${language}_`));
    if (key && label?.[key]) return label[key];
  }
  return label?.en_US ?? "";
}

const MODES: Record<string, string> = {
  workflow: "Workflow",
  "advanced-chat": "Chatflow",
  chat: "Chat",
  "agent-chat": "Agent chat",
  completion: "Completion",
  agent: "Agent",
};
export const modeName = (mode: string) => MODES[mode] ?? mode;
export const isChat = (mode: string) => mode !== "workflow" && mode !== "completion";
