import { BridgenetError } from "../error.ts";
import { backoffMs, linkAbort, sleep } from "../http/backoff.ts";
import { type Http, isRetryable, parseJson } from "../http/http.ts";
import { callerError } from "../http/request.ts";
import type { Interest, Message, Row } from "../types/api.ts";
import type { ConnectionState, SubscribeOptions } from "../types/options.ts";
import { Connection, type Dial, type Socket } from "./connection.ts";

const id = "default";
const path = "/v1/subscribe";
/** Far below the server's limit on unacknowledged data, yet rare, since an ack costs the server more than a frame. */
export const ackEveryCharacters = 256 * 1024;
const messageTypes = ["subscribed", "readings", "result", "alert", "gap", "live"];
const transientCodes = ["unavailable", "overloaded"];

/**
 * A subscription that reconnects and resumes by itself. It connects when the iteration starts, and can be iterated
 * once. A message counts as processed when the next is asked for. The iteration throws if the server refuses or ends
 * the subscription, or has never answered this client.
 */
export class Subscription<R = Row> implements AsyncIterable<Message<R>> {
  readonly #http: Http;
  readonly #options: SubscribeOptions;
  readonly #ending = new AbortController();
  readonly #messages: AsyncGenerator<Message<R>, void>;
  #state: ConnectionState = "connecting";
  #cursor: string | undefined;
  /** Connections that have failed since the last frame. */
  #failures = 0;
  /** Transient errors since the last frame other than `subscribed`, which precedes each try at reading the past. */
  #refusals = 0;

  /** @internal */
  constructor(http: Http, dial: Dial, interest: Interest, options: SubscribeOptions) {
    this.#http = http;
    this.#options = options;
    this.#cursor = options.cursor;
    this.#messages = this.#follow(dial, interest);
  }

  get state(): ConnectionState {
    return this.#state;
  }

  /** Ends the iteration, as `break` does from inside it. */
  close(): void {
    this.#ending.abort();
    this.#enter("closed");
  }

  [Symbol.asyncIterator](): AsyncGenerator<Message<R>, void> {
    return this.#messages;
  }

  async *#follow(dial: Dial, interest: Interest): AsyncGenerator<Message<R>, void> {
    const { options } = this.#http;
    const { pingMs = 15_000 } = this.#options;
    const { signal } = this.#ending;
    let connection: Connection | undefined;
    const release = linkAbort(this.#ending, options.signal, this.#options.signal);
    signal.addEventListener("abort", () => {
      connection?.end();
      this.#enter("closed");
    });
    try {
      while (!signal.aborted) {
        const cursor = this.#cursor;
        connection = new Connection(
          this.#open(dial),
          { ...interest, type: "subscribe", id, cursor, ack: true },
          pingMs,
        );
        const refusal = yield* this.#read(connection);
        connection.end();
        if (signal.aborted) return;
        this.#http.hasAnswered ||= connection.hasOpened;
        if (!connection.hasOpened) await this.#diagnose();
        this.#enter("reconnecting", refusal ?? new BridgenetError("unreachable", "The connection was lost."));
        await sleep(backoffMs(Math.max(++this.#failures, refusal ? ++this.#refusals : 0)), signal);
      }
    } finally {
      release();
      this.close();
    }
  }

  #open(dial: Dial): Socket {
    const { url, options } = this.#http;
    // The cursor in the URL leads to the gateway that has kept what was missed.
    const parameters = { cursor: this.#cursor, region: this.#options.region };
    try {
      return dial(url.replace(/^http/, "ws") + path, parameters, options.token);
    } catch (cause) {
      throw callerError("invalid_request", cause);
    }
  }

  /** Yields a connection's messages. Returns a transient error from the server, and throws any other. */
  async *#read(connection: Connection): AsyncGenerator<Message<R>, BridgenetError | undefined> {
    let unacknowledged = 0;
    for (;;) {
      const text = await connection.read();
      if (text === undefined || this.#ending.signal.aborted) return;
      const { id: _, ...frame } = parseJson(text) ?? {};
      if (frame.type === "error") {
        const error = new BridgenetError(frame.code, frame.message, { line: frame.line, column: frame.column });
        if (transientCodes.includes(error.code)) return error;
        throw error;
      }
      this.#failures = 0;
      if (frame.type !== "subscribed") this.#refusals = 0;
      this.#enter("live");
      if (messageTypes.includes(frame.type)) yield frame;
      this.#cursor = frame.cursor ?? this.#cursor;
      unacknowledged += text.length;
      if (!frame.cursor || unacknowledged < ackEveryCharacters) continue;
      unacknowledged = 0;
      connection.send(JSON.stringify({ type: "ack", id, cursor: frame.cursor }));
    }
  }

  /** A WebSocket does not say why its handshake failed, so this asks over HTTP, and throws if trying again is useless. */
  async #diagnose(): Promise<void> {
    const error = await this.#refusalOf({ cursor: this.#cursor });
    if (!error || (isRetryable(error) && this.#http.hasAnswered)) return;
    // The route answers `invalid_parameter` to a valid token that subscribes to nothing.
    if (error.code !== "invalid_parameter") throw error;
    const { region } = this.#options;
    if (region == null) return;
    // The route checks the region only when given something to subscribe to. Invalid SQL starts no subscription.
    const regionError = await this.#refusalOf({ region, sql: "?" });
    if (regionError?.code === "invalid_parameter") throw regionError;
  }

  async #refusalOf(parameters: Record<string, unknown>): Promise<BridgenetError | undefined> {
    const call = { parameters, retries: 0, signal: this.#ending.signal };
    const outcome = await this.#http.request("GET", path, call).catch((error: unknown) => error);
    return outcome instanceof BridgenetError ? outcome : undefined;
  }

  #enter(state: ConnectionState, cause?: BridgenetError): void {
    if (this.#state === state || this.#state === "closed") return;
    this.#state = state;
    this.#options.onState?.(state, cause);
  }
}
