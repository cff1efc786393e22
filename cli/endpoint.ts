import { defaultDataDirectory, defaultUrl } from "./defaults.ts";
import { CommandError, reasonOf, UsageError } from "./errors.ts";
import { readToken, tokenPath } from "./token-file.ts";

/** From flags or the environment. An empty value counts as unset. */
export interface Connection {
  url?: string;
  token?: string;
}

export interface Endpoint {
  /** With no slash at its end. */
  url: string;
  token: string;
}

export function endpointOf(connection: Connection): Endpoint {
  const given = connection.url || defaultUrl;
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new UsageError(`${JSON.stringify(given)} is not a server's URL. Write it like ${defaultUrl}.`);
  }
  // The token in the data directory is for a local server, and must never be sent to another.
  const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname);
  const token = connection.token?.trim() || (isLoopback ? keptToken() : undefined);
  if (!token) {
    const advice = isLoopback ? ", or run this in the directory where `bridgenet serve` was started" : "";
    throw new CommandError(`There is no token for ${url.origin}. Set BRIDGENET_TOKEN or --token${advice}.`);
  }
  checkToken(token);
  return { url: url.origin + url.pathname.replace(/\/+$/, ""), token };
}

export function checkToken(token: string): void {
  if (!/^[ -~]+$/.test(token)) throw new UsageError("A token is printable ASCII, since it travels in an HTTP header.");
}

function keptToken(): string | undefined {
  try {
    return readToken(defaultDataDirectory);
  } catch (error) {
    throw new CommandError(`Cannot read ${tokenPath(defaultDataDirectory)}: ${reasonOf(error)}.`);
  }
}
