import { BridgenetError } from "../error.ts";
import type { CallOptions, ClientOptions, RequestOptions } from "../types/options.ts";
import { backoffMs, linkAbort, sleep } from "./backoff.ts";
import { guarded, warningsIn } from "./download.ts";
import { type Prepared, prepare } from "./request.ts";

const attemptMsMax = 120_000;
/**
 * No attempt starts later than this after the first, so the last ends while the server remembers the idempotency key.
 */
export const retryingMsMax = 300_000;
const retryableStatuses = [408, 429, 500, 502, 503, 504];
/** Errors that last until someone mends the deployment. */
const lastingCodes = ["no_admin_token", "archive_damaged"];

type Attempt = { ok: true; body: unknown } | { ok: false; error: BridgenetError; retryAfterMs: number | "never" };

export interface Call extends RequestOptions {
  /** Tries for this long, however many attempts that takes, and even if the server has never answered. */
  persistMs?: number;
  /** How long one attempt may take. */
  attemptMs?: number;
  /** A success resolves with its body as a stream, as soon as that begins. */
  isDownload?: boolean;
  /** Called with the warnings of a download. */
  onWarning?: ((warning: string) => void) | undefined;
}

/** Sends requests and retries them, so each must be idempotent, carry an `Idempotency-Key` or allow no retries. */
export class Http {
  /** With no slash at its end. */
  readonly url: string;
  readonly options: ClientOptions;
  /** A server that has never answered is more likely absent than restarting, and is not waited for. */
  hasAnswered = false;

  constructor(options: ClientOptions) {
    this.url = String(options.url).replace(/\/+$/, "");
    this.options = options;
  }

  async request<Reply>(method: string, path: string, call: Call = {}): Promise<Reply> {
    const { persistMs, retries = persistMs === undefined ? (this.options.retries ?? 9) : Infinity } = call;
    const deadline = Date.now() + (persistMs ?? retryingMsMax);
    const prepared = await prepare(this.options, method, this.url + path, call);
    const whole = new AbortController();
    const release = linkAbort(whole, this.options.signal, call.signal);
    try {
      for (let failures = 0; ; ) {
        const attempt = await this.#attempt(prepared, call, whole.signal);
        if (attempt.ok) return attempt.body as Reply;
        const { error, retryAfterMs } = attempt;
        // An earlier attempt may have deleted it and lost its reply. One with parameters deletes only a part.
        if (method === "DELETE" && !call.parameters && error.status === 404 && failures > 0) return undefined as Reply;
        const isWorthWaiting = this.hasAnswered || persistMs !== undefined;
        if (retryAfterMs === "never" || !isWorthWaiting || ++failures > retries) throw error;
        const waitMs = Math.max(retryAfterMs, backoffMs(failures));
        if (Date.now() + waitMs > deadline) throw error;
        await sleep(waitMs, whole.signal);
      }
    } finally {
      release();
    }
  }

  /** The items of every page of a list whose reply is `{[key]: […], next}`. */
  async *pages<Item>(
    path: string,
    key: string,
    options: CallOptions & Pick<Call, "attemptMs"> & { onIncomplete?: () => void; onWarning?: (text: string) => void },
  ): AsyncGenerator<Item, void> {
    const { signal, retries, attemptMs, onIncomplete, onWarning, ...parameters } = options;
    let after: string | null = null;
    do {
      const call: Call = { signal, retries, attemptMs, parameters: { ...parameters, after } };
      const page = await this.request<
        Record<string, Item[]> & { next: string | null; complete?: boolean; warnings?: string[] }
      >("GET", path, call);
      if (page.complete === false) onIncomplete?.();
      if (after === null) for (const warning of page.warnings ?? []) onWarning?.(warning);
      yield* page[key]!;
      after = page.next ?? null;
    } while (after !== null);
  }

  /** A reply's body as it comes. The request is retried only until the body begins. */
  async download(path: string, call: Call): Promise<ReadableStream<Uint8Array>> {
    return guarded(await this.request("GET", path, { ...call, isDownload: true }), this.options.signal, call.signal);
  }

  async #attempt({ url, ...init }: Prepared, call: Call, signal: AbortSignal): Promise<Attempt> {
    signal.throwIfAborted();
    const controller = new AbortController();
    const release = linkAbort(controller, signal);
    const timer = setTimeout(() => controller.abort(new Error("no answer in time")), call.attemptMs ?? attemptMsMax);
    try {
      const response = await (this.options.fetch ?? fetch)(url, {
        ...init,
        redirect: "manual",
        signal: controller.signal,
      });
      this.hasAnswered = true;
      // A page, such as a proxy's sign-in form, is no export.
      const isPage = response.headers.get("content-type")?.startsWith("text/html");
      if (call.isDownload && response.status === 200 && !isPage) {
        for (const warning of warningsIn(response.headers)) call.onWarning?.(warning);
        return { ok: true, body: response.body };
      }
      return toAttempt(this.url, response, await response.text());
    } catch (cause) {
      signal.throwIfAborted();
      const error = new BridgenetError("unreachable", `Cannot reach ${this.url}.`, { cause });
      return { ok: false, error, retryAfterMs: 0 };
    } finally {
      clearTimeout(timer);
      release();
    }
  }
}

/** A path under /v1, with each part escaped. */
export function pathOf(...parts: string[]): string {
  // URLs drop these however they are escaped: forgetting the source ".." would delete its stream.
  const dropped = parts.find((part) => /^\.{0,2}$/.test(part));
  if (dropped !== undefined) throw new BridgenetError("invalid_name", `"${dropped}" cannot be part of a URL's path.`);
  return `/v1/${parts.map(encodeURIComponent).join("/")}`;
}

/** Undefined for text that is not JSON. */
export function parseJson(text: string) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Not `randomUUID`, which pages that are served over plain HTTP lack. */
export function newIdempotencyKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

export function isRetryable({ code, status }: BridgenetError): boolean {
  return code === "unreachable" || (retryableStatuses.includes(status ?? 0) && !lastingCodes.includes(code));
}

function toAttempt(url: string, { ok, status, headers }: Response, text: string): Attempt {
  const body = parseJson(text);
  // 422 carries the counts of a request whose readings were all rejected.
  if (status === 204 || (typeof body === "object" && (ok || (status === 422 && body?.rejected))))
    return { ok: true, body };
  const error =
    typeof body?.code === "string" && typeof body.message === "string"
      ? new BridgenetError(body.code, body.message, { status, line: body.line, column: body.column })
      : new BridgenetError("bad_reply", `${url} answered HTTP ${status}, and not as bridgenet does.`, { status });
  return {
    ok: false,
    error,
    retryAfterMs: isRetryable(error) ? retryAfterMs(headers.get("retry-after") ?? "0") : "never",
  };
}

/** The header holds seconds or a date. */
function retryAfterMs(header: string): number {
  return Number.isNaN(Number(header)) ? Date.parse(header) - Date.now() || 0 : Number(header) * 1000;
}
