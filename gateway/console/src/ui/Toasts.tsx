import { X } from "lucide-react";
import { create } from "zustand";
import { Button } from "./Button";

interface Toast {
  text: string;
  tone: "plain" | "danger";
}

const useToast = create<Toast | null>(() => null);
const dismiss = () => useToast.setState(null, true);
let timer = 0;

/** A failure stays until it is dismissed, or another toast comes. */
export function toast(text: string, tone: Toast["tone"] = "plain") {
  clearTimeout(timer);
  useToast.setState({ text, tone }, true);
  if (tone === "plain") timer = setTimeout(dismiss, 3500);
}

export function Toasts() {
  const shown = useToast();
  return (
    <div className="toasts" role="status">
      {shown && (
        <div className={`toast ${shown.tone}`}>
          <span>{shown.text}</span>
          <Button icon={X} title="Dismiss" onClick={dismiss} />
        </div>
      )}
    </div>
  );
}
