import type { EdgeContext } from "../context.ts";

/** Where InfluxDB 1 clients send their password as `?p=`. */
const passwordPaths = ["/write", "/query"];

/** The token that a request carries, not yet verified. */
export function presentedToken(context: EdgeContext): string | undefined {
  const [, scheme, credentials] = /^(bearer|token|basic) +(.+)$/i.exec(context.req.header("authorization") ?? "") ?? [];
  if (scheme && credentials) return scheme.toLowerCase() === "basic" ? passwordOf(credentials) : credentials;
  return context.req.query("token") ?? (passwordPaths.includes(context.req.path) ? context.req.query("p") : undefined);
}

function passwordOf(credentials: string): string | undefined {
  try {
    const pair = new TextDecoder().decode(Uint8Array.from(atob(credentials), (character) => character.charCodeAt(0)));
    return pair.slice(pair.indexOf(":") + 1);
  } catch {
    return undefined;
  }
}
