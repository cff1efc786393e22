import { deepStrictEqual } from "node:assert";
import { type Region, regions } from "../../core/protocol/regions.ts";
import type { Sent } from "../checkers/sent.ts";
import type { ScenarioContext } from "./context.ts";

/** How far off a wrong clock is: more than any `lateness`, and too far ahead for any retry to be accepted. */
export const wrongClockMs = 30 * 60_000;

const backlogLengthMs = 60_000;

interface Request {
  readings: Sent[];
  key: string | undefined;
  region: Region;
  /** Whether only its key can tell a repeat from a new request. */
  needsKey: boolean;
}

/**
 * Posts batches of readings from a group of sensors, with pauses, backlogs and occasional changes of region. It retries until it
 * is answered, and sometimes resends even then.
 */
export class Sender {
  readonly #context: ScenarioContext;
  #region: Region;
  readonly #sources: number;
  readonly #roamingShare: number;
  readonly #repeatable: Request[] = [];
  #backlogMs = 0;

  constructor(context: ScenarioContext) {
    this.#context = context;
    this.#region = context.random.pick(["enam", "enam", "oc", "afr"]);
    this.#sources = context.random.pick([1, 8, 8, 24]);
    this.#roamingShare = context.random.pick([0, 0, 0.3]);
  }

  async run(): Promise<void> {
    const context = this.#context;
    const { random } = context;
    const pauseMs = random.pick([300, 600, 3000, 25_000]);
    const backlogShare = random.pick([0, 0.05, 0.3]);
    const resends: Promise<void>[] = [];
    while (!context.over) {
      const request = await this.#sendNew(random.chance(backlogShare));
      if (request && random.chance(0.3))
        resends.push(context.pause(30_000).then(() => this.#post(this.#again(request), true)));
      await context.pause(random.chance(0.02) ? 30_000 : pauseMs);
    }
    await Promise.all(resends);
  }

  /** Long afterwards, sends a backlog and repeats some earlier requests. Only those with times are still known. */
  async comeBack(): Promise<void> {
    const { random } = this.#context;
    const timed = this.#repeatable.filter(({ readings }) => readings.every(({ time }) => time !== undefined));
    for (let count = 0; count < 4; count++) {
      if (timed.length > 0 && random.chance(0.7)) await this.#post(this.#again(random.pick(timed)), true);
      else await this.#sendNew(true);
    }
  }

  /** Returns the request if it is safe to repeat. */
  async #sendNew(backlog: boolean): Promise<Request | undefined> {
    const { random, settings } = this.#context;
    // A leaf stores a batch of 16 or more in another form.
    const readings = Array.from({ length: random.between(1, random.chance(0.1) ? 20 : 11) }, () =>
      this.#newReading(backlog),
    );
    const needsKey = !settings.dedupe || readings.some(({ time }) => time === undefined);
    const key = random.chance(needsKey ? 0.8 : 0.2) ? `key-${readings[0]!.id}` : undefined;
    const safe = !needsKey || key !== undefined;
    if (random.chance(0.02)) this.#region = random.pick(regions);
    const request = { readings, key, region: this.#region, needsKey };
    await this.#post(request, safe);
    if (safe) this.#repeatable.push(request);
    return safe ? request : undefined;
  }

  /** A resend may come from another region. */
  #again(request: Request): Request {
    const { random } = this.#context;
    return {
      ...this.#recut(request),
      region: random.chance(this.#roamingShare) ? random.pick(regions) : request.region,
    };
  }

  /** A sender that needs no key may cut its batch differently when it repeats it, and go on with new readings. */
  #recut(request: Request): Request {
    const { random } = this.#context;
    if (request.needsKey || random.chance(0.6)) return request;
    const readings = [
      ...request.readings.slice(random.between(0, request.readings.length - 1)),
      this.#newReading(true),
    ];
    return { ...request, readings, key: undefined };
  }

  #newReading(backlog: boolean): Sent {
    const { random, now, sent, backlogAt } = this.#context;
    const odd = random.chance(0.05);
    const offsetMs = odd
      ? random.pick([-wrongClockMs, wrongClockMs])
      : random.between(random.pick([-1000, -20_000, -90_000]), 2000);
    const timed = odd || random.chance(0.9);
    // A backlog is mostly in order of time.
    this.#backlogMs = (this.#backlogMs + random.between(-200, 1000) + backlogLengthMs) % backlogLengthMs;
    const reading: Sent = {
      id: sent.length,
      source: `s${random.between(1, this.#sources)}`,
      ...(backlog ? { time: backlogAt + this.#backlogMs } : timed && { time: now + offsetMs }),
      ...(random.chance(0.9) && { site: random.pick(["oslo", "lima", "pune"]) }),
      ...(random.chance(0.9) && { v: random.between(-50, 50) }),
      firstSentAt: now,
      attempts: [],
    };
    sent.push(reading);
    return reading;
  }

  /** A request that is not safe to repeat is sent once, whatever the answer. */
  async #post({ readings, key, region }: Request, safe: boolean): Promise<void> {
    const context = this.#context;
    const body = readings.map(({ id, source, time, site, v }) => ({ id, source, time, site, v }));
    const attempt = async () => {
      const sentAt = context.now;
      const underWay = {
        sentAt,
        get endedAt() {
          return context.now;
        },
        answer: undefined,
        region,
      };
      for (const { attempts } of readings) attempts.push(underWay);
      const note = (answerAt: (index: number) => string | undefined) => {
        for (const [index, { attempts }] of readings.entries())
          attempts[attempts.indexOf(underWay)] = { sentAt, endedAt: context.now, answer: answerAt(index), region };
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
