/**
 * The operator's session. It is sent as a header and is no cookie, so another site cannot make the browser use it,
 * and a server on another port of this host never sees it.
 */
import { create } from "zustand";

const KEY = "tailrace.session";

export const useSession = create<string | null>(() => localStorage.getItem(KEY));

export function setSession(session: string | null) {
  if (session) localStorage.setItem(KEY, session);
  else localStorage.removeItem(KEY);
  useSession.setState(session, true);
}

addEventListener("storage", () => useSession.setState(localStorage.getItem(KEY), true));
