import { setTimeout as sleep } from "node:timers/promises";
import { CommandError, reasonOf, sqlError } from "../errors.ts";
import { backoffMs } from "./backoff.ts";
import type { Endpoint } from "./connection.ts";

const attemptsMax = 10;
const attemptMsMax = 120_000;
/** No attempt starts later than this after the first, so the last one ends while the server remembers its key. */
const retryingMsMax = 300_000;
const passingStatuses = [408, 429, 500, 502, 503, 504];

/** The server's answer to a request that it did not grant. */
export class Refused extends CommandError {
  readonly status: number;
  readonly code: string;
  /** Of a mistake in SQL. */
  place: { line: number; column: number } | undefined;

  constructor(status: number, code: string, message: string) {
    super(status === 401 ? `${message} Check BRIDGENET_TOKEN or --token.` : message);
    this.status = status;
    this.code = code;
  }
}

/** A handler that points into `sql`, if the refusal names a place, and throws either way. */
export function pointingInto(sql: string | undefined): (error: unknown) => never {
  return (error) => {
    const placed = error instanceof Refused && error.place && sql !== undefined;
    throw placed ? sqlError(sql, { ...error.place!, message: error.message }) : error;
  };
}

export interface Call {
  /** Bytes go as they are, anything else as JSON. */
  body?: Uint8Array | object;
  headers?: Record<string, string>;
  /** For a request that is not safe to repeat. */
  once?: boolean;
}

type Attempt = { ok: true; body: unknown } | { ok: false; error: CommandError; retryAfterMs: number | "never" };

/** A server's HTTP routes. Requests are repeated, so each must be idempotent, carry an `Idempotency-Key` or go `once`. */
export class Api {
  readonly endpoint: Endpoint;
  readonly #signal: AbortSignal;
  /** A server that has never answered is more likely absent than restarting, and is not waited for. */
  #hasAnswered = false;

  constructor(endpoint: Endpoint, signal: AbortSignal) {
    this.endpoint = endpoint;
    this.#signal = signal;
  }

  async request<Reply = unknown>(method: string, path: string, call: Call = {}): Promise<Reply> {
    const deadline = Date.now() + retryingMsMax;
    for (let attempts = 1; ; attempts++) {
      const attempt = await this.#attempt(method, path, call);
      if (attempt.ok) return attempt.body as Reply;
      if (attempt.retryAfterMs === "never" || call.once || attempts === attemptsMax) throw attempt.error;
      const waitMs = Math.max(attempt.retryAfterMs, backoffMs(attempts));
      if (Date.now() + waitMs > deadline) throw attempt.error;
      await sleep(waitMs, undefined, { signal: this.#signal });
    }
  }

  /** Undefined if there is no such thing, or none that this token may see. */
  async find<Reply>(path: string): Promise<Reply | undefined> {
    try {
      return await this.request<Reply>("GET", path);
    } catch (error) {
      if (error instanceof Refused && (error.status === 403 || error.status === 404)) return undefined;
      throw error;
    }
  }

  async #attempt(method: string, path: string, { body, headers }: Call): Promise<Attempt> {
    const { url, token } = this.endpoint;
    this.#signal.throwIfAborted();
    const controller = new AbortController();
    const abort = () => controller.abort(new Error("no answer in time"));
    const timer = setTimeout(abort, attemptMsMax);
    this.#signal.addEventListener("abort", abort);
    try {
      const response = await fetch(url + path, {
        method,
        headers: { authorization: `Bearer ${token}`, ...headers },
        body: body instanceof Uint8Array ? body : JSON.stringify(body),
        redirect: "manual",
        signal: controller.signal,
      });
      this.#hasAnswered = true;
      return judge(url, response, await response.text());
    } catch (error) {
      this.#signal.throwIfAborted();
      return { ok: false, error: unreachable(url, error), retryAfterMs: this.#hasAnswered ? 0 : "never" };
    } finally {
      clearTimeout(timer);
      this.#signal.removeEventListener("abort", abort);
    }
  }
}

export function unreachable(url: string, cause: unknown): CommandError {
  const advice = "Start a server with `bridgenet serve`, or check BRIDGENET_URL or --url.";
  return new CommandError(`Cannot reach ${url}: ${reasonOf(cause)}. ${advice}`);
}

function judge(url: string, { ok, status, headers }: Response, text: string): Attempt {
  const body = parseObject(text);
  // 422 carries the counts of a request whose readings were all rejected.
  if (status === 204 || (body && (ok || (status === 422 && "rejected" in body)))) return { ok: true, body };
  const error =
    typeof body?.code === "string" && typeof body.message === "string"
      ? new Refused(status, body.code, body.message)
      : new CommandError(`${url} answered HTTP ${status}, and not as bridgenet does. Check BRIDGENET_URL or --url.`);
  if (error instanceof Refused && typeof body?.line === "number" && typeof body.column === "number")
    error.place = { line: body.line, column: body.column };
  const passes = passingStatuses.includes(status) && body?.code !== "no_admin_token";
  return { ok: false, error, retryAfterMs: passes ? retryAfterMs(headers.get("retry-after") ?? "0") : "never" };
}

/** The header holds seconds or a date. */
function retryAfterMs(header: string): number {
  return Number.isNaN(Number(header)) ? Date.parse(header) - Date.now() || 0 : Number(header) * 1000;
}

export function parseObject(text: string): Record<string, unknown> | undefined {
  try {
    const value = JSON.parse(text);
    return value instanceof Object ? value : undefined;
  } catch {
    return undefined;
  }
}
