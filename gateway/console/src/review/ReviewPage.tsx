import { useQuery } from "@tanstack/react-query";
import { CircleCheck, Link2Off } from "lucide-react";
import { useState } from "react";
import { useLocationProperty } from "wouter/use-browser-location";
import { ApiError, call } from "../api/client";
import type { Form } from "../api/events";
import { HumanForm } from "../running/HumanForm";
import logo from "../shell/logo.svg";
import { Empty, Loaded } from "../ui/Page";

/** One form, for whoever has its link. The link's pass is all that this page uses. */
export function ReviewPage() {
  const pass = useLocationProperty(() => location.hash.slice(1));
  return (
    <main className="lone">
      <title>Your review · Tailrace</title>
      <div className="card stack wide">
        <Review key={pass} pass={pass} />
      </div>
    </main>
  );
}

function Review({ pass }: { pass: string }) {
  const [isSent, setSent] = useState(false);
  const query = useQuery({
    queryKey: ["review", pass],
    queryFn: () => call<{ form: Form }>("GET", "/review", undefined, { token: pass || "none" }),
    staleTime: "static",
  });
  if (isSent) {
    return (
      <Empty icon={CircleCheck} title="Thank you">
        Your answer has been taken. You can close this page.
      </Empty>
    );
  }
  if (query.error instanceof ApiError && [401, 404, 412].includes(query.error.status)) {
    return (
      <Empty icon={Link2Off} title="This form is not open">
        {query.error.message}
      </Empty>
    );
  }
  return (
    <Loaded query={query}>
      {({ form }) => (
        <>
          <header className="row">
            <img src={logo} alt="" width={26} />
            <h1>Your answer is needed</h1>
          </header>
          <HumanForm form={form} pass={pass} onSent={() => setSent(true)} />
        </>
      )}
    </Loaded>
  );
}
