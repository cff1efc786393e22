import type { PublishedResult } from "../../../core/protocol/data/result.ts";
import { foreverMs, never } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import { Pump } from "../../../runtime/pump.ts";
import type { History, HistoryState } from "./history.ts";
import type { HistoryFile, WrittenFile } from "./history-files.ts";
import { bytesOf } from "./local-results.ts";
import { byStart } from "./stored-result.ts";

interface Owner {
  readonly retentionMs: number;
  /** An operator that has ended begins no write, since its files are about to be purged. */
  readonly ending: boolean;
  save(): void;
}

/**
 * Makes every change to a history's files, one at a time. It moves the oldest results to the bucket once the store has
 * more than `historyBytes` of them, until it has half of that. It also applies `retention`, and deletes strays.
 */
export class FileKeeper {
  readonly pump: Pump;
  readonly #port: Port;
  readonly #state: HistoryState;
  readonly #history: History;
  readonly #owner: Owner;
  /** Files that cannot be read, and so cannot be rewritten. Revisions of their windows stay in the store. */
  readonly #damaged = new Set<string>();
  /** What the store held when nothing more could be moved. */
  #stuckAtBytes: number | undefined;

  constructor(port: Port, state: HistoryState, history: History, owner: Owner) {
    this.#port = port;
    this.#state = state;
    this.#history = history;
    this.#owner = owner;
    const dueAt = () => (this.#mustMove ? 0 : Math.min(this.#expiresAt, history.files.sweepAt));
    this.pump = new Pump(port, { dueAt: () => (owner.ending ? never : dueAt()), send: () => this.#step() });
  }

  get #mustMove(): boolean {
    const { localBytes, moving } = this.#state;
    return localBytes !== this.#stuckAtBytes && (moving || localBytes > this.#port.tunables.historyBytes);
  }

  /** A file goes when its newest result does. If a revision keeps it for twice the retention, it is rewritten. */
  get #expiresAt(): number {
    const { retentionMs } = this.#owner;
    const file = retentionMs < foreverMs ? this.#history.files.oldest : undefined;
    if (!file) return never;
    const rewriteAt = this.#damaged.has(file.key) ? never : file.made.oldest + 2 * retentionMs;
    return Math.min(file.made.newest + retentionMs, rewriteAt);
  }

  #step(): Promise<boolean> {
    const { files } = this.#history;
    const now = this.#port.now();
    if (files.sweepAt <= now) return files.sweep();
    return this.#expiresAt <= now ? this.#rewrite(files.oldest, []) : this.#moveOldest();
  }

  async #moveOldest(): Promise<boolean> {
    const state = this.#state;
    const { local } = this.#history;
    const { file, results } = this.#oldest();
    state.moving = true;
    if (results.length > 0 && !(await this.#rewrite(file, results))) return false;
    if (results.length > 0 && state.localBytes > this.#port.tunables.historyBytes / 2) return true;
    if (local.starts === null) state.localBytes = 0;
    if (results.length === 0) this.#stuckAtBytes = state.localBytes;
    state.moving = false;
    local.dropIndex();
    this.#owner.save();
    return true;
  }

  /** About a file's worth of the oldest results in the store: all in the span of one `file`, or all between two. */
  #oldest(): { file: HistoryFile | undefined; results: PublishedResult[] } {
    const { local, files } = this.#history;
    for (let from = -never; ; ) {
      const [first] = local.within({ from, to: never }, 1);
      if (!first) return { file: undefined, results: [] };
      const next = files.first({ from: first.start, to: never });
      const file = next && next.from <= first.start ? next : undefined;
      from = file?.to ?? next?.from ?? never;
      if (file && this.#damaged.has(file.key)) continue;
      const [results] = this.#inFiles(local.within({ from: first.start, to: from }, 1));
      return { file, results: results! };
    }
  }

  /** Replaces a file, or none, by files that have `results` too, and nothing that has expired. */
  async #rewrite(file: HistoryFile | undefined, results: PublishedResult[]): Promise<boolean> {
    const { retentionMs } = this.#owner;
    const history = this.#history;
    const { files, local } = history;
    const madeAfter = this.#port.now() - retentionMs;
    const allExpired = file !== undefined && file.made.newest <= madeAfter;
    const read = file && !allExpired ? await files.read(file) : { ok: true, results: [] };
    if (!("results" in read)) return false;
    if (read.results === null) {
      this.#damaged.add(file!.key);
      return true;
    }

    if (this.#owner.ending) return true;
    const all = [...byStart(read.results, results, 1)].flat();
    const written: WrittenFile[] = [];
    files.begin();
    this.#owner.save();
    for (const part of this.#inFiles(all.filter(({ madeAt }) => madeAt > madeAfter))) {
      const reply = await files.write(part);
      if (!reply.ok) return false;
      written.push(reply);
    }
    files.replace(file, written);
    // A revision that has come meanwhile stays in the store.
    for (const result of results) if (local.get(result)?.revision === result.revision) local.delete(result);
    const expired = all
      .filter(({ madeAt }) => madeAt <= madeAfter)
      .map(({ start }) => ({ from: start, to: start + 1 }));
    history.noteLost(allExpired ? [...expired, { from: file.from, to: file.to }] : expired);
    this.#owner.save();
    return true;
  }

  /** Cuts results into files, never between two of one start. */
  *#inFiles(results: Iterable<PublishedResult>): Generator<PublishedResult[]> {
    let part: PublishedResult[] = [];
    let bytes = 0;
    for (const result of results) {
      if (bytes >= this.#port.tunables.historyFileBytes && result.start !== part.at(-1)!.start) {
        yield part;
        [part, bytes] = [[], 0];
      }
      part.push(result);
      bytes += bytesOf(result);
    }
    if (part.length > 0) yield part;
  }
}
