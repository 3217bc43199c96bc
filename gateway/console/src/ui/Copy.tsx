import { Copy as CopyIcon } from "lucide-react";
import { Button } from "./Button";
import { toast } from "./Toasts";

export async function copy(text: string) {
  try {
    await navigator.clipboard.writeText(text);
    toast("Copied");
  } catch {
    toast("The browser does not allow copying here. Select the text instead.", "danger");
  }
}

export function Copyable({ text, name }: { text: string; name: string }) {
  return (
    <div className="copyable">
      <pre>{text}</pre>
      <Button icon={CopyIcon} title={`Copy ${name}`} onClick={() => copy(text)} />
    </div>
  );
}
