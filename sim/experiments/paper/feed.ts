import { Failure } from "../../../cluster/errors.ts";
import { ensureStream, findStreamForWrite } from "../../../control/streams/streams.ts";
import type { Region } from "../../../core/protocol/regions.ts";
import { Router } from "../../../ingest/router.ts";
import type { Caller } from "../../../runtime/port.ts";
import type { Source } from "./workload.ts";

/** Keeps a backlog at its source. At a leaf it would wait past the router's deadline. */
const requestReadingsMax = 40;
const resendMs = 1000;
export const windowMs = 60_000;
const encoder = new TextEncoder();

/** The readings that a source made in one second. */
export interface Burst {
  /** Negative while the run warms up. */
  second: number;
  madeAt: number;
  readings: number;
  /** How many readings the source has produced so far, including these. */
  through: number;
}

/** Sends one source's readings through a Worker on its host, one request at a time, so that they count in order. */
export class Feed {
  readonly source: Source;
  readonly bursts: Burst[] = [];
  /** How many readings it has sent, by the start of their window. */
  readonly sent = new Map<number, number>();
  readonly #caller: Caller;
  readonly #router = new Router({ findStreamForWrite, ensureStream });
  readonly #target: { stream: string; region: Region };
  readonly #onAcknowledged: (burst: Burst) => void;
  #sending = false;
  #taken = 0;
  #acknowledgedBursts = 0;

  constructor(
    caller: Caller,
    source: Source,
    target: { stream: string; region: Region },
    onAcknowledged: (burst: Burst) => void,
  ) {
    this.source = source;
    this.#caller = caller;
    this.#target = target;
    this.#onAcknowledged = onAcknowledged;
  }

  get made(): number {
    return this.bursts.at(-1)?.through ?? 0;
  }

  make(second: number, readings: number): void {
    this.bursts.push({ second, madeAt: this.#caller.now(), readings, through: this.made + readings });
    if (!this.#sending) void this.#sendAll();
  }

  async #sendAll(): Promise<void> {
    this.#sending = true;
    while (this.#taken < this.made) {
      const through = Math.min(this.made, this.#taken + requestReadingsMax);
      const now = this.#caller.now();
      const start = now - (now % windowMs);
      this.sent.set(start, (this.sent.get(start) ?? 0) + through - this.#taken);
      let text = "source,time,v\n";
      for (let serial = this.#taken; serial < through; serial++) text += `${this.source.name},${now},${serial}\n`;
      await this.#sendWithRetries(encoder.encode(text));
      this.#taken = through;
      while (this.#acknowledgedBursts < this.bursts.length && this.bursts[this.#acknowledgedBursts]!.through <= through)
        this.#onAcknowledged(this.bursts[this.#acknowledgedBursts++]!);
    }
    this.#sending = false;
  }

  async #sendWithRetries(body: Uint8Array): Promise<unknown> {
    const { stream, region } = this.#target;
    const submission = { stream, body, options: {}, idempotencyKey: undefined };
    for (; ; await this.#caller.sleep(resendMs)) {
      try {
        return await this.#router.submit(this.#caller, { ...submission, region: { named: region, nearest: region } });
      } catch (error) {
        if (!(error instanceof Failure) || error.status < 429) throw error;
      }
    }
  }
}
