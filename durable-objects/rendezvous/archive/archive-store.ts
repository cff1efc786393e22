import { OneAtATime } from "../../../runtime/one-at-a-time.ts";
import type { KeyRange } from "../../../runtime/port.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { ArchiveHost } from "./host.ts";

const prefix = "archive/";
const keysPerPage = 64;
const syncWaitMs = 3000;

const inside = ({ from, to }: KeyRange) => ({ from: prefix + from, to: prefix + to });

/** The archive's part of the rendezvous's replicated store. It knows which of its writes would survive a takeover. */
export class ArchiveStore {
  readonly #records: Records;
  readonly #host: Pick<ArchiveHost, "whenStable">;
  readonly #syncing = new OneAtATime<boolean>();
  /** Counts writes. The first stands for whatever was written before the last restart. */
  #written = 1;
  #stable = 0;

  constructor(records: Records, host: Pick<ArchiveHost, "whenStable">) {
    this.#records = records;
    this.#host = host;
  }

  /** Rises with every write. */
  get written(): number {
    return this.#written;
  }

  get<Value>(key: string): Value | undefined {
    return this.#records.get<Value>(prefix + key);
  }

  put(key: string, value: unknown): void {
    this.#written++;
    this.#records.put(prefix + key, value);
  }

  delete(key: string): void {
    this.deleteRange({ from: key, to: `${key}!` });
  }

  deleteRange(range: KeyRange): void {
    this.#written++;
    this.#records.deleteRange(inside(range));
  }

  keys(range: KeyRange, limit: number, reverse = false): string[] {
    return this.#records.keys(inside(range), { limit, reverse }).map((key) => key.slice(prefix.length));
  }

  /** The keys of a range, fetched a page at a time. Keys that are added meanwhile may be missed. */
  *walk(range: KeyRange, reverse = false): Generator<string> {
    for (let rest = range; ; ) {
      const keys = this.keys(rest, keysPerPage, reverse);
      yield* keys;
      if (keys.length < keysPerPage) return;
      rest = reverse ? { from: rest.from, to: keys.at(-1)! } : { from: `${keys.at(-1)}!`, to: rest.to };
    }
  }

  /** Resolves once the writes up to `wanted` are stable, or with false after a few seconds. */
  async whenStable(wanted = this.#written): Promise<boolean> {
    while (this.#stable < wanted) if (!(await this.#syncing.run(() => this.#sync()))) return false;
    return true;
  }

  async #sync(): Promise<boolean> {
    const written = this.#written;
    const stable = await this.#host.whenStable(syncWaitMs);
    if (stable) this.#stable = written;
    return stable;
  }
}
