import { Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { call } from "../api/client";
import { Button } from "./Button";
import { Dialog } from "./Dialog";

interface Props {
  what: string;
  route: string;
  verb?: string;
  onRemoved?: () => void;
  /** What follows from it. */
  children: ReactNode;
}

/** A button that deletes something on the server, once the person has confirmed it. */
export function Remove({ what, route, verb = "Remove", onRemoved, children }: Props) {
  const [asking, setAsking] = useState(false);
  return (
    <>
      <Button icon={Trash2} title={`${verb} ${what}`} onClick={() => setAsking(true)} />
      {asking && (
        <Dialog
          title={`${verb} ${what}?`}
          verb={verb}
          danger
          act={() => call("DELETE", route).then(onRemoved)}
          onClose={() => setAsking(false)}
        >
          <p>{children}</p>
        </Dialog>
      )}
    </>
  );
}
