import { useCallback, useState } from "preact/hooks";
import { useListener } from "./use-listener.ts";

const key = "bridgenet.token";

export interface Session {
  token: string | null;
  /** Why the last session ended, if the user did not end it. */
  notice: string | undefined;
  signIn(token: string): void;
  signOut(notice?: string): void;
}

/** The token comes from `#token=` or the form, and is kept by the browser until sign-out, which reaches every tab. */
export function useSession(): Session {
  const [token, setToken] = useState(() => takeFromAddress() ?? stored());
  const [notice, setNotice] = useState<string>();
  useListener(window, "hashchange", () => setToken(takeFromAddress() ?? token));
  useListener(window, "storage", () => setToken(stored()));
  const change = useCallback((next: string | null, why?: string) => {
    store(next);
    setToken(next);
    setNotice(why);
  }, []);
  return { token, notice, signIn: change, signOut: useCallback((why?: string) => change(null, why), [change]) };
}

/** Takes the token from the URL's fragment, which is never sent to a server, and removes it from the history. */
function takeFromAddress(): string | null {
  if (!location.hash.startsWith("#token=")) return null;
  const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  history.replaceState(null, "", location.pathname);
  if (token) store(token);
  return token || null;
}

function stored(): string | null {
  try {
    return localStorage.getItem(key);
  } catch {
    return null;
  }
}

function store(token: string | null): void {
  try {
    if (token === null) localStorage.removeItem(key);
    else localStorage.setItem(key, token);
  } catch {
    // Where storage is forbidden, the session lasts as long as the page.
  }
}
