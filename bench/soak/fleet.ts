import { setTimeout as sleep } from "node:timers/promises";
import type { Bridgenet, Region, Writer } from "../../client/node.ts";
import { Random } from "../../sim/platform/random.ts";

export const stream = "soak";
export const sourceCount = 10_000;
export const siteCount = 400;
export const zoneCount = 20;
export const levelCount = 1000;

/** One writer each, to which a source keeps. The last is too light to split its leaf, which lives long enough to leak. */
const regions: Region[] = ["enam", "enam", "enam", "weur"];
const beatMs = 500;
/** Past `wait`, so that they revise closed windows, and far enough inside `lateness` to outlast a restart. */
const straggling = { share: 0.01, byMs: 12_000 };
/** Long enough for slots to have changed hands. */
const resending = { share: 0.1, afterMs: 10_000 };

export interface Reading {
  source: string;
  time: number;
  serial: number;
  site: number;
  zone: number;
  level: number;
}

/** Sources that report in turn through the client's writers. Some requests go again after they are acknowledged. */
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

  /** Those that the server has said it holds. A request whose answer a kill cut off is a duplicate when it is retried. */
  get acknowledged(): number {
    return this.#writers.reduce((sum, { counts }) => sum + counts.accepted + counts.duplicate, 0);
  }

  /** Those that an outage held up for longer than `lateness`. */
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

  /** One that fails is not `known`. */
  async #resend(index: number, readings: Reading[]): Promise<void> {
    await sleep(resending.afterMs);
    this.resent.readings += readings.length;
    const receipt = await this.#client.send(stream, readings, { region: regions[index]! }).catch(console.error);
    this.resent.known += receipt?.duplicate ?? 0;
  }
}
