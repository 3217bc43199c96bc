import { LogOut } from "lucide-react";
import { useState } from "react";
import { flushSync } from "react-dom";
import { setSession } from "../api/session";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { hasUnsaved } from "./unsaved";

/** With the drafts, and all that the page holds. */
async function signOut() {
  flushSync(() => setSession(null));
  sessionStorage.clear();
  location.reload();
}

export function SignOut() {
  const [asking, setAsking] = useState(false);
  return (
    <>
      <Button icon={LogOut} title="Sign out" onClick={() => (hasUnsaved() ? setAsking(true) : signOut())} />
      {asking && (
        <Dialog
          title="Sign out and lose your edits?"
          verb="Sign out"
          danger
          act={signOut}
          onClose={() => setAsking(false)}
        >
          <p>This tab has edits that you have neither run nor published.</p>
        </Dialog>
      )}
    </>
  );
}
