import { isContainer, isEntry, isMarker, typeOf } from "../graph/document";
import { duplicate, remove } from "../graph/edits";
import { edit, redo, select, undo, useEditor } from "./store";

export const canDuplicate = (id: string) => {
  const node = useEditor.getState().graph.nodes.get(id);
  return node !== undefined && !isContainer(node) && !isMarker(node) && !isEntry(typeOf(node));
};

export const duplicateNode = (id: string) => select(edit((doc) => duplicate(doc, id)));

export function removeSelected() {
  const { selected } = useEditor.getState();
  if (selected.length) edit((doc) => remove(doc, selected));
  useEditor.setState({ selected: [] });
}

/** A button that has a shortcut says so itself, and the key presses it. */
function press(shortcut: string) {
  const target = document.querySelector<HTMLElement>(`[aria-keyshortcuts="${shortcut}"]`);
  target?.focus();
  target?.click();
}

function focusCanvas() {
  const node = (selector: string) => document.querySelector<HTMLElement>(`.react-flow__node${selector}`);
  (node(".selected") ?? node(""))?.focus();
}

const ANYWHERE: Record<string, () => void> = {
  "Control+s": () => press("Control+S"),
  "Control+enter": () => press("Control+Enter"),
  "Control+k": () => press("Control+K"),
  "Control+e": () => press("Control+E"),
};

const OUTSIDE_FIELDS: Record<string, () => void> = {
  "Control+z": undo,
  "Control+Shift+z": redo,
  "Control+y": redo,
  "Control+d": () => useEditor.getState().selected.filter(canDuplicate).forEach(duplicateNode),
  "/": () => press("Control+K"),
};

export function onKey(event: KeyboardEvent) {
  if (event.isComposing) return;
  const held = event.ctrlKey || event.metaKey ? `Control+${event.shiftKey ? "Shift+" : ""}` : "";
  const [name, target] = [held + event.key?.toLowerCase(), event.target as HTMLElement];
  const isTyping = target.matches("textarea, input:not([type=checkbox], [type=radio])");
  const isOnCanvas = target === document.body || target.closest(".canvas");
  const deletes = isOnCanvas && (name === "delete" || name === "backspace");
  if (name === "escape" && !target.closest(".canvas")) return focusCanvas();
  const action = ANYWHERE[name] ?? (isTyping ? undefined : deletes ? removeSelected : OUTSIDE_FIELDS[name]);
  if (!action) return;
  event.preventDefault();
  action();
}
