import { setTimeout as sleep } from "node:timers/promises";
import type { Bridgenet, Region, Writer } from "../../client/node.ts";
import { Random } from "../../sim/platform/random.ts";

export const stream = "soak";
export const sourceCount = 10_000;
export const siteCount = 400;
export const zoneCount = 20;
export const levelCount = 1000;

/**
 * One writer for each entry, and a source always uses the same writer. The last has too little load to split its leaf,
 * so that leaf lives long enough for a leak to show.
 */
const regions: Region[] = ["enam", "enam", "enam", "weur"];
const beatMs = 500;
/** Stragglers are past `wait`, so they revise closed windows, and far enough inside `lateness` to outlast a restart. */
const straggling = { share: 0.01, byMs: 12_000 };
/** The resend waits long enough for slots to have moved to other leaves. */
const resending = { share: 0.1, afterMs: 10_000 };

export interface Reading {
  source: string;
  time: number;
  serial: number;
  site: number;
  zone: number;
  level: number;
}

/**
 * Sources that report in turn through the client's writers. Some requests are sent again after they are acknowledged.
 */
export class Fleet {
  /** By serial. */
  readonly readings: Reading[] = [];
  readonly resent = { readings: 0, known: 0 };
  readonly #client: Bridgenet;
  readonly #writers: Writer[];
  readonly #random = new Random(1);
  readonly #resends: Promise<void>[] = [];

  constructor(client: Bridgenet) {
    this.#client = client;
    this.#writers = regions.map((region) => client.writer(stream, { region }));
  }

  /**
   * Readings that the server has acknowledged. If a kill cut off the answer, the retry is acknowledged as a duplicate.
   */
  get acknowledged(): number {
    return this.#writers.reduce((sum, { counts }) => sum + counts.accepted + counts.duplicate, 0);
  }

  /** Readings that an outage delayed for longer than `lateness`. */
  get late(): number {
    return this.#writers.reduce((sum, { counts }) => sum + counts.late, 0);
  }

  /** Writes at `rateAt` readings a second, whether or not the server keeps up. Returns when all has been answered. */
  async run(durationMs: number, rateAt: (elapsedMs: number) => number): Promise<void> {
    const startedAt = Date.now();
    for (let elapsedMs = 0; elapsedMs < durationMs; elapsedMs += beatMs) {
      await sleep(startedAt + elapsedMs - Date.now());
      const due = Array.from({ length: (rateAt(elapsedMs) * beatMs) / 1000 }, () => this.#next());
      for (const index of regions.keys()) {
        const own = due.filter(({ serial }) => (serial % sourceCount) % regions.length === index);
        this.#write(index, own);
      }
    }
    await Promise.all([...this.#writers.map((writer) => writer.close()), ...this.#resends]);
  }

  #next(): Reading {
    const serial = this.readings.length;
    const source = serial % sourceCount;
    const reading = {
      source: `s${source}`,
      time: Date.now() - (this.#random.chance(straggling.share) ? straggling.byMs : 0),
      serial,
      site: source % siteCount,
      zone: source % zoneCount,
      level: this.#random.between(0, levelCount - 1),
    };
    this.readings.push(reading);
    return reading;
  }

  #write(index: number, readings: Reading[]): void {
    const writer = this.#writers[index]!;
    for (const reading of readings) writer.write(reading);
    // What was dropped is missing from `acknowledged`.
    const answered = writer.flush().catch(() => {});
    if (this.#random.chance(resending.share)) this.#resends.push(answered.then(() => this.#resend(index, readings)));
  }

  /** A resend that fails is not counted as `known`. */
  async #resend(index: number, readings: Reading[]): Promise<void> {
    await sleep(resending.afterMs);
    this.resent.readings += readings.length;
    const receipt = await this.#client.send(stream, readings, { region: regions[index]! }).catch(console.error);
    this.resent.known += receipt?.duplicate ?? 0;
  }
}
