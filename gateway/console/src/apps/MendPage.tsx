import { useLayoutEffect, useState } from "react";
import { Redirect } from "wouter";
import { useAction } from "../api/queries";
import { Verdict } from "../editor/Actions";
import { Editor } from "../editor/Editor";
import { open, useEditor } from "../editor/store";
import { useUnsaved } from "../shell/unsaved";
import { Button } from "../ui/Button";
import { createFrom, refused } from "./importing";

/** A file that was refused, on the canvas. It becomes an app once it could run. */
export default function MendPage() {
  const [file] = useState(refused.file);
  const [isOpen, setOpen] = useState(false);
  const importing = useAction(async () => {
    await createFrom(useEditor.getState().doc, file?.text);
    refused.file = undefined;
  });
  useUnsaved(() => file !== undefined);
  useLayoutEffect(() => {
    if (!file) return;
    open({ appId: "", baseId: "", replacesId: "", storedId: "", doc: file.doc });
    setOpen(true);
    return () => {
      file.doc = useEditor.getState().doc; // For whoever comes back, or has to sign in again.
    };
  }, [file]);
  if (!file) return <Redirect to="/apps" replace />;
  return (
    isOpen && (
      <>
        <header className="bar">
          <h1 className="clip">{file.name}</h1>
          <span className="muted grow clip">Not imported yet. Mend the nodes that are marked, and then import it.</span>
          <Verdict />
          <Button look="primary" busy={importing.isPending} onClick={() => importing.mutate()}>
            Import
          </Button>
        </header>
        <Editor />
      </>
    )
  );
}
