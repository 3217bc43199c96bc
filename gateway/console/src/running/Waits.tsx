import { useQuery } from "@tanstack/react-query";
import { Link2 } from "lucide-react";
import { useState } from "react";
import { path, post } from "../api/client";
import type { Form } from "../api/events";
import { useAction } from "../api/queries";
import { Button } from "../ui/Button";
import { Copyable } from "../ui/Copy";
import { count } from "../ui/format";
import { Notice } from "../ui/Notice";
import { Loaded } from "../ui/Page";
import { HumanForm } from "./HumanForm";
import type { Following } from "./useTrace";

const SHOWN_FORMS = 5;

/** What stands in a run's way: its failure, its forms, a quota, or a lost connection. */
export function Waits({ trace, error }: Following) {
  const approving = useAction(() => post(path`/runs/${trace.run?.id ?? ""}/approve`));
  const forms = [...trace.forms.values()];
  return (
    <>
      {error && <Notice tone="warning">{trace.run ? "The connection is lost. Trying again…" : error.message}</Notice>}
      {trace.error && <Notice>{trace.error}</Notice>}
      {trace.hold && (
        <Notice tone="warning">
          <p>{trace.hold}</p>
          <Button busy={approving.isPending} onClick={() => approving.mutate()}>
            Let it go on
          </Button>
        </Notice>
      )}
      {forms.slice(0, SHOWN_FORMS).map((form) => (
        <OpenForm key={form.token} form={form} />
      ))}
      {forms.length > SHOWN_FORMS && <small>And {count(forms.length - SHOWN_FORMS, "more form")}.</small>}
    </>
  );
}

function OpenForm({ form }: { form: Form }) {
  const [sharing, setSharing] = useState(false);
  const shared = useQuery({
    queryKey: ["share", form.token],
    queryFn: () => post<{ form_pass: string; url: string }>(path`/forms/${form.token}/share`),
    staleTime: "static",
  });
  return (
    <div className="card asking stack tight">
      <Loaded query={shared}>
        {({ form_pass, url }) => (
          <>
            <HumanForm form={form} pass={form_pass}>
              <Button look="quiet" icon={Link2} aria-expanded={sharing} onClick={() => setSharing(!sharing)}>
                Link for a reviewer
              </Button>
            </HumanForm>
            {sharing && <Copyable name="the link" text={url} />}
            {sharing && <small>Whoever has it can see and answer this form, and nothing else.</small>}
          </>
        )}
      </Loaded>
    </div>
  );
}
