import { type LucideIcon, Upload } from "lucide-react";
import { type ComponentProps, useEffect, useEffectEvent, useRef, useState } from "react";
import { Button } from "./Button";

interface Props extends ComponentProps<typeof Button> {
  accept?: string;
  multiple?: boolean;
  onFiles: (files: File[]) => void;
}

export function FileButton({ accept, multiple, onFiles, ...rest }: Props) {
  const input = useRef<HTMLInputElement>(null);
  return (
    <>
      <Button icon={Upload} {...rest} onClick={() => input.current?.click()} />
      <input
        ref={input}
        hidden
        type="file"
        accept={accept}
        multiple={multiple}
        onChange={({ target }) => {
          if (target.files?.length) onFiles([...target.files]);
          target.value = "";
        }}
      />
    </>
  );
}

/** Gives an error that names each file that failed, or null. */
export async function tryEach(files: File[], act: (file: File) => Promise<unknown>) {
  const failures: string[] = [];
  for (const file of files) await act(file).catch((error) => failures.push(`${file.name}: ${error.message}`));
  return failures.length ? new Error(failures.join("\n")) : null;
}

/** Takes files that are dropped anywhere on the page. */
export function FileDrop(props: { icon: LucideIcon; text: string; onFiles: (files: File[]) => void }) {
  const [over, setOver] = useState(false);
  const onDrag = useEffectEvent((event: DragEvent) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    setOver(event.type === "dragover" || (event.type === "dragleave" && event.relatedTarget !== null));
    if (event.type === "drop") props.onFiles([...event.dataTransfer.files]);
  });
  useEffect(() => {
    const listening = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const) addEventListener(type, onDrag, listening);
    return () => listening.abort();
  }, []);
  return (
    over && (
      <div className="drop">
        <props.icon />
        {props.text}
      </div>
    )
  );
}
