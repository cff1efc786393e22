import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { Bridgenet, Interest, Message, Region, Result } from "../../client/node.ts";
import { levelCount, type Reading, siteCount, stream } from "./fleet.ts";

const regions: Region[] = ["enam", "weur", "apac"];
/** One listener in `every` disconnects now and then, and comes back with its cursor. */
const wandering = { every: 10, stayMs: 20_000, awayMs: 5000 };

/** What one listener got, against what it should have. */
export interface Audit {
  due: number;
  missed: number;
  /** Received twice, or not asked for. */
  extra: number;
}

/** A subscriber through the client, which resumes by itself when its socket breaks. */
abstract class Listener {
  readonly gaps: string[] = [];
  resumes = -1;
  readonly #interest: Interest;

  constructor(interest: Interest) {
    this.#interest = interest;
  }

  /** Returns once it has subscribed, and listens until the signal. */
  start(client: Bridgenet, index: number, signal: AbortSignal): Promise<void> {
    return new Promise((subscribed) => void this.#listen(client, index, signal, subscribed));
  }

  protected abstract receive(message: Message<{ serial: number }>): void;

  async #listen(client: Bridgenet, index: number, signal: AbortSignal, subscribed: () => void): Promise<void> {
    const options: { region: Region; cursor?: string } = { region: regions[index % regions.length]! };
    while (!signal.aborted) {
      const subscription = client.subscribe<{ serial: number }>(this.#interest, { ...options, signal });
      const leaveAt = Date.now() + (index % wandering.every === 0 ? wandering.stayMs + 20 * index : Infinity);
      for await (const message of subscription) {
        options.cursor = message.cursor;
        if (message.type === "gap") this.gaps.push(message.reason);
        else if (message.type === "subscribed") {
          this.resumes++;
          subscribed();
        } else this.receive(message);
        if (Date.now() > leaveAt) break;
      }
      await sleep(wandering.awayMs, undefined, { ref: false });
    }
  }
}

export class ReadingListener extends Listener {
  readonly #wants: (reading: Reading) => boolean;
  readonly #serials: number[] = [];

  constructor(where: string, wants: (reading: Reading) => boolean) {
    super({ sql: `SELECT serial FROM ${stream} ${where}` });
    this.#wants = wants;
  }

  audit(readings: Reading[]): Audit {
    const due = readings.filter(this.#wants).map(({ serial }) => serial);
    return compare(due, this.#serials);
  }

  protected receive(message: Message<{ serial: number }>): void {
    if (message.type === "readings") for (const { serial } of message.readings) this.#serials.push(serial);
  }
}

export class ResultListener extends Listener {
  readonly #closed: Result<unknown>[] = [];

  /** Every revision of each window in the history must arrive, and the last must equal the history's. */
  audit(history: Result<unknown>[]): Audit {
    const last = new Map(history.map((result) => [result.start, result]));
    const due = history.flatMap(({ start, revision }) =>
      Array.from({ length: revision }, (_, index) => `${start} ${index + 1}`),
    );
    const received = this.#closed.flatMap((result) => {
      const final = last.get(result.start);
      // History leaves out empty windows.
      if (!final && result.readingCount === 0) return [];
      const wrong = result.revision === final?.revision && !isDeepStrictEqual(result, final);
      return wrong ? "wrong" : `${result.start} ${result.revision}`;
    });
    return compare(due, received);
  }

  protected receive(message: Message<unknown>): void {
    if (message.type === "result" && message.result.closed) this.#closed.push(message.result);
  }
}

/** Counts what is missing from `got` and what is extra. `due` must have no repeats. */
export function compare<Item>(due: Item[], got: Item[]): Audit {
  const distinct = new Set(got);
  const missed = due.filter((item) => !distinct.has(item)).length;
  return { due: due.length, missed, extra: got.length - (due.length - missed) };
}

/** One for each site, 47 for ranges that overlap, and three for everything. */
export function readingListeners(): ReadingListener[] {
  const ofSite = (wanted: number) => new ReadingListener(`WHERE site = ${wanted}`, ({ site }) => site === wanted);
  const ofRange = (from: number, to: number) =>
    new ReadingListener(`WHERE level BETWEEN ${from} AND ${to}`, ({ level }) => level >= from && level <= to);
  const step = levelCount / 50;
  return [
    ...Array.from({ length: siteCount }, (_, site) => ofSite(site)),
    ...Array.from({ length: 47 }, (_, index) => ofRange(index * step, (index + 2) * step)),
    ...Array.from({ length: 3 }, () => new ReadingListener("", () => true)),
  ];
}
