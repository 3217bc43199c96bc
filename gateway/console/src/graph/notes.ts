/** Dify keeps a note as the JSON of its rich-text editor. */
import { asData, asRows, asText, type Data } from "../api/json";

const textOf = (part: Data): string =>
  asText(part.text) +
  asRows(part.children).map(textOf).join("") +
  (/paragraph|listitem|linebreak/.test(asText(part.type)) ? "\n" : "");

export function noteText(stored: unknown): string {
  try {
    return textOf(asData(JSON.parse(asText(stored)).root)).replace(/\n$/, "");
  } catch {
    return asText(stored);
  }
}

export function storedNote(text: string) {
  const block = (type: string, children: Data[]) => ({
    children,
    direction: null,
    format: "",
    indent: 0,
    type,
    version: 1,
  });
  const run = (text: string) => ({ detail: 0, format: 0, mode: "normal", style: "", text, type: "text", version: 1 });
  const paragraphs = text.split("\n").map((line) => block("paragraph", line ? [run(line)] : []));
  return JSON.stringify({ root: block("root", paragraphs) });
}
