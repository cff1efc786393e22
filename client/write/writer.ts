import { send } from "../calls.ts";
import { BridgenetError } from "../error.ts";
import { type Http, retryingMsMax } from "../http/http.ts";
import type { Counts } from "../types/api.ts";
import type { WriterOptions } from "../types/options.ts";
import { batchBody, type Queued, RepeatCounter } from "./repeat-counter.ts";
import { serializeReading } from "./serialize.ts";

const defaultBatchMax = 5000;
const defaultQueueMax = 100_000;
const defaultDelayMs = 1000;
/** Small enough for a slow link to carry within one attempt. */
const batchCharactersMax = 1024 * 1024;

/** `dropped` readings never got an answer. Some of them may have counted all the same. */
export type WriterCounts = Counts & { dropped: number };

/** Gathers readings into requests, and sends one request at a time, so that they arrive in the order of writing. */
export class Writer {
  readonly #counts: WriterCounts = { accepted: 0, duplicate: 0, late: 0, rejected: 0, dropped: 0 };
  readonly #http: Http;
  readonly #stream: string;
  readonly #options: WriterOptions;
  /** As JSON, so that the caller may reuse its objects. */
  readonly #queue: Queued[] = [];
  readonly #repeats: RepeatCounter;
  // Counts of readings since the start: settled ≤ due ≤ written. Those up to `due` are sent without further delay.
  #settled = 0;
  #due = 0;
  #written = 0;
  /** In the order of `through`. */
  readonly #flushes: { through: number; resolve(): void }[] = [];
  #timer: ReturnType<typeof setTimeout> | undefined;
  #isSending = false;
  #isClosed = false;
  /** The error of the first dropped reading that no flush has reported yet. */
  #failure: unknown;

  /** @internal */
  constructor(http: Http, stream: string, options: WriterOptions) {
    this.#http = http;
    this.#stream = stream;
    this.#options = options;
    this.#repeats = new RepeatCounter(options.delayMs ?? defaultDelayMs, options.queueMax ?? defaultQueueMax);
  }

  /** What has become of the readings so far. */
  get counts(): WriterCounts {
    return { ...this.#counts };
  }

  /** Readings that wait or are on their way. */
  get pending(): number {
    return this.#written - this.#settled;
  }

  /** Queues a reading. False if the queue is full, and it was dropped. One with no time is stamped on arrival. */
  write(reading: object): boolean {
    if (this.#isClosed) throw new BridgenetError("closed", "The writer is closed.");
    const { queueMax = defaultQueueMax, batchMax = defaultBatchMax, delayMs = defaultDelayMs } = this.#options;
    const line = serializeReading(reading, this.#options.timeField);
    if (this.pending >= queueMax) {
      this.#drop([line], new BridgenetError("queue_full", `${queueMax} readings are already waiting to be sent.`));
      return false;
    }
    this.#queue.push(this.#repeats.number(line));
    if (++this.#written - this.#due >= Math.min(batchMax, queueMax)) this.#release();
    else this.#timer ??= setTimeout(() => this.#release(), delayMs);
    return true;
  }

  /** Sends all that has been written. Rejects, once that is settled, if a reading was dropped since the last flush. */
  async flush(): Promise<WriterCounts> {
    if (this.pending > 0) {
      await new Promise<void>((resolve) => {
        this.#flushes.push({ through: this.#written, resolve });
        this.#release();
      });
    }
    this.#repeats.settle(this.#settled, { ends: true });
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure !== undefined) throw failure;
    return this.counts;
  }

  /** Flushes, and takes no more. */
  close(): Promise<WriterCounts> {
    this.#isClosed = true;
    return this.flush();
  }

  #release(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#due = this.#written;
    if (!this.#isSending) void this.#drain();
  }

  async #drain(): Promise<void> {
    this.#isSending = true;
    while (this.#settled < this.#due) {
      const batch = this.#nextBatch();
      await this.#send(batch);
      this.#settled += batch.length;
      this.#repeats.settle(this.#settled, { ends: false });
      while (this.#flushes[0] && this.#flushes[0].through <= this.#settled) this.#flushes.shift()!.resolve();
    }
    this.#isSending = false;
  }

  #nextBatch(): Queued[] {
    const countMax = Math.min(this.#due - this.#settled, this.#options.batchMax ?? defaultBatchMax);
    let count = 1;
    for (let characters = this.#queue[0]!.line.length; count < countMax; count++) {
      characters += this.#queue[count]!.line.length;
      if (characters > batchCharactersMax) break;
    }
    return this.#queue.splice(0, count);
  }

  /** Never rejects. */
  async #send(batch: Queued[]): Promise<void> {
    const lines = batch.map(({ line }) => line);
    const { delayMs, batchMax, queueMax, onProblem, retryMs = retryingMsMax, ...options } = this.#options;
    try {
      const receipt = await send(this.#http, this.#stream, batchBody(batch), {
        ...options,
        contentType: "application/x-ndjson",
        persistMs: retryMs,
      });
      for (const key of ["accepted", "duplicate", "late", "rejected"] as const) this.#counts[key] += receipt[key];
      for (const problem of receipt.problems) this.#report(problem, lines[problem.line - 1]);
    } catch (error) {
      const isTooLarge = error instanceof BridgenetError && error.status === 413;
      if (!isTooLarge || lines.length === 1) {
        this.#repeats.forget(lines);
        return this.#drop(lines, error);
      }
      // None of a request that is too large has counted, so each half may go under a key of its own.
      await this.#send(batch.slice(0, batch.length >> 1));
      await this.#send(batch.slice(batch.length >> 1));
    }
  }

  #drop(lines: string[], error: unknown): void {
    this.#failure ??= error;
    this.#counts.dropped += lines.length;
    const why = error instanceof BridgenetError ? error : { code: "aborted", message: "The writer was aborted." };
    for (const line of lines) this.#report(why, line);
  }

  #report({ code, message }: { code: string; message: string }, line = "null"): void {
    const { onProblem } = this.#options;
    // In a microtask, so that a listener that throws or writes cannot disturb the writer.
    if (onProblem) queueMicrotask(() => onProblem({ code, message, reading: JSON.parse(line) }));
  }
}
