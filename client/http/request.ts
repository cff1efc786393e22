/** Prepares a request once, before its first attempt, so that a caller's mistake is not retried as a network error. */

import { BridgenetError } from "../error.ts";
import type { ClientOptions, RequestOptions } from "../types/options.ts";
import { bodyOf, isInvalidDate } from "./body.ts";

export interface Prepared {
  url: string;
  method: string;
  headers: Record<string, string>;
  body: string | Uint8Array<ArrayBuffer> | undefined;
}

/** `url` has no parameters yet. Throws `invalid_request` for what `fetch` would refuse to send. */
export async function prepare(
  client: ClientOptions,
  method: string,
  url: string,
  call: RequestOptions,
): Promise<Prepared> {
  try {
    const headers = { authorization: `Bearer ${client.token}`, ...call.headers };
    for (const [name, value] of Object.entries(headers)) checkHeader(name, value);
    const body = await bodyOf(call.body);
    // A caller's own `fetch` may take any URL, so the URL is not checked then.
    const trial = new Request(client.fetch ? "http://localhost" : url, {
      method,
      body: body === undefined ? null : "",
    });
    if (!/^https?:/.test(trial.url)) throw new Error("The URL must start with http:// or https://.");
    return { url: url + queryStringOf(call.parameters), method, headers, body };
  } catch (cause) {
    throw callerError("invalid_request", cause);
  }
}

export function queryStringOf(parameters: RequestOptions["parameters"] = {}): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    if (isInvalidDate(value)) throw new Error(`"${name}" is an invalid Date.`);
    if (name === "source" && Array.isArray(value)) for (const id of value) search.append(name, id);
    else if (value != null) search.set(name, value instanceof Date ? value.toISOString() : String(value));
  }
  return String(search) && `?${search}`;
}

export function callerError(code: "invalid_request" | "invalid_reading", cause: unknown): BridgenetError {
  return new BridgenetError(code, (cause as Error | undefined)?.message ?? String(cause), { cause });
}

function checkHeader(name: string, value: string): void {
  try {
    // `Headers` lets control characters through that Node's `fetch` then refuses.
    if (!/[^\t -~\x80-\uffff]/.test(new Headers({ [name]: value }).get(name)!)) return;
  } catch {
    // The error from `Headers` is dropped, since it may quote the token.
  }
  throw new Error(`The header "${name}" has a character that HTTP cannot carry. Use printable ASCII.`);
}
