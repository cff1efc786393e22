import { OneAtATime } from "../../runtime/one-at-a-time.ts";
import type { Port } from "../../runtime/port.ts";
import type { Records } from "../../runtime/storage/records.ts";

const purgeKey = "purge";
/** By then, every rewrite and every write to the bucket that was under way has ended. */
const lastWriteMs = 5 * 60_000;
const retryMs = 60_000;
/** How long the caller waits for the first step. */
const patienceMs = 5000;

interface Purge {
  prefix: string;
  /** The purge is over once a listing that began after this time has been deleted to its end. */
  endsAt: number;
}

/** Deletes the files under a prefix, a listing at a time, and then erases its object. */
export class Purger {
  readonly #port: Port;
  readonly #records: Records;
  readonly #stepping = new OneAtATime();

  constructor(port: Port, records: Records) {
    this.#port = port;
    this.#records = records;
  }

  get active(): boolean {
    return this.#records.get(purgeKey) !== undefined;
  }

  async start(prefix: string): Promise<void> {
    const port = this.#port;
    this.#records.put(purgeKey, { prefix, endsAt: port.now() + lastWriteMs } satisfies Purge);
    const step = this.step();
    port.background(step);
    await Promise.race([step, port.sleep(patienceMs)]);
  }

  step(): Promise<void> {
    // The alarm of the last pass. It is set first, in case the object restarts during this one.
    this.#port.wakeBy(this.#port.now() + lastWriteMs);
    return this.#stepping.run(() => this.#deleteSome());
  }

  async #deleteSome(): Promise<void> {
    const port = this.#port;
    const listedAt = port.now();
    const listing = await port.bucket.list(this.#purge.prefix);
    const deleted = listing.ok && (listing.keys.length === 0 || (await port.bucket.delete(listing.keys)).ok);
    if (!deleted) port.wakeBy(port.now() + retryMs);
    else if (listing.more) port.wakeBy(port.now());
    else if (listedAt >= this.#purge.endsAt) await port.erase();
  }

  get #purge(): Purge {
    return this.#records.get<Purge>(purgeKey)!;
  }
}
