import { deepStrictEqual } from "node:assert";
import { type Region, regions } from "../../core/protocol/regions.ts";
import type { Sent } from "../checkers/sent.ts";
import type { ScenarioContext } from "./context.ts";

/** How far off a wrong clock is: more than any `lateness`, and too far ahead for any retry to be accepted. */
export const wrongClockMs = 30 * 60_000;

/**
 * Posts batches of readings from a group of sensors, with pauses and occasional changes of region. It retries until it
 * is answered, and sometimes resends even then.
 */
export class Sender {
  readonly #context: ScenarioContext;
  #region: Region;
  readonly #sources: number;

  constructor(context: ScenarioContext) {
    this.#context = context;
    this.#region = context.random.pick(["enam", "enam", "oc", "afr"]);
    this.#sources = context.random.pick([1, 8, 8, 24]);
  }

  async run(): Promise<void> {
    const context = this.#context;
    const { random } = context;
    const pauseMs = random.pick([300, 600, 3000, 25_000]);
    const resends: Promise<void>[] = [];
    while (!context.over) {
      const readings = Array.from({ length: random.between(1, 12) }, () => this.#newReading());
      const needsKey = !context.settings.dedupe || readings.some(({ time }) => time === undefined);
      const key = random.chance(needsKey ? 0.8 : 0.2) ? `key-${readings[0]!.id}` : undefined;
      const safe = !needsKey || key !== undefined;
      if (random.chance(0.02)) this.#region = random.pick(regions);
      const region = this.#region;
      await this.#post(readings, key, region, safe);
      if (safe && random.chance(0.3))
        resends.push(context.pause(30_000).then(() => this.#post(readings, key, region, true)));
      await context.pause(random.chance(0.02) ? 30_000 : pauseMs);
    }
    await Promise.all(resends);
  }

  #newReading(): Sent {
    const { random, now, sent } = this.#context;
    const odd = random.chance(0.05);
    const offsetMs = odd
      ? random.pick([-wrongClockMs, wrongClockMs])
      : random.between(random.pick([-1000, -20_000, -90_000]), 2000);
    const timed = odd || random.chance(0.9);
    const reading: Sent = {
      id: sent.length,
      source: `s${random.between(1, this.#sources)}`,
      ...(timed && { time: now + offsetMs }),
      ...(random.chance(0.9) && { site: random.pick(["oslo", "lima", "pune"]) }),
      ...(random.chance(0.9) && { v: random.between(-50, 50) }),
      firstSentAt: now,
      attempts: [],
    };
    sent.push(reading);
    return reading;
  }

  /** A request that is not safe to repeat is sent once, whatever the answer. */
  async #post(readings: Sent[], key: string | undefined, region: Region, safe: boolean): Promise<void> {
    const context = this.#context;
    const body = readings.map(({ id, source, time, site, v }) => ({ id, source, time, site, v }));
    const attempt = async () => {
      const sentAt = context.now;
      const note = (answerAt: (index: number) => string | undefined) => {
        for (const [index, { attempts }] of readings.entries())
          attempts.push({ sentAt, endedAt: context.now, answer: answerAt(index) });
      };
      const { accepted, duplicate, late, rejected, problems } = await context.worker
        .send(context.stream, body, key, region)
        .catch((error) => {
          note(() => undefined);
          throw error;
        });
      deepStrictEqual([accepted + duplicate + late + rejected, late + rejected], [readings.length, problems.length]);
      note((index) => problems.find((problem) => problem.index === index)?.code ?? "taken");
    };
    await context.withRetries(attempt, { once: !safe });
  }
}
