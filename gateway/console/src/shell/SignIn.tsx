import { useMutation } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { post } from "../api/client";
import { setSession } from "../api/session";
import { Button } from "../ui/Button";
import { TextInput } from "../ui/Labelled";
import { Failure } from "../ui/Notice";
import logo from "./logo.svg";

/** Signs in with a token, or by itself with the pass of a link, which it takes out of the address at once. */
export function useSignIn() {
  const signIn = useMutation({
    mutationFn: (token: string) => post<{ session: string }>("/sessions", undefined, { token }),
    onSuccess: ({ session }) => setSession(session),
  });
  const { mutate } = signIn;
  useEffect(() => {
    function followLink() {
      const pass = location.hash.slice(1);
      if (!pass.startsWith("sign-in.")) return;
      history.replaceState(null, "", location.pathname);
      mutate(pass);
    }
    followLink();
    addEventListener("hashchange", followLink);
    return () => removeEventListener("hashchange", followLink);
  }, [mutate]);
  return signIn;
}

export function SignIn({ signIn }: { signIn: ReturnType<typeof useSignIn> }) {
  const [token, setToken] = useState("");
  return (
    <main className="lone">
      <form
        className="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          signIn.mutate(token.trim());
        }}
      >
        <img src={logo} alt="" width={36} />
        <div>
          <h1>Sign in to Tailrace</h1>
          <p className="muted">
            Open the link that <code>tailrace console</code> prints, or give the admin token.
          </p>
        </div>
        <TextInput
          label="Admin token"
          help="It is in the data directory, in the file admin_token. This browser does not keep it."
          secret
          required
          value={token}
          onChange={setToken}
        />
        <Failure error={signIn.error} />
        <Button type="submit" look="primary" busy={signIn.isPending}>
          Sign in
        </Button>
      </form>
    </main>
  );
}
