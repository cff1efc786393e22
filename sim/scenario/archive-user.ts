import { ok } from "node:assert/strict";
import type { Counted, Sent } from "../checkers/sent.ts";
import { regionsOf } from "../checkers/sent.ts";
import { checkStored } from "../checkers/stored.ts";
import type { ScenarioContext } from "./context.ts";

/** Reads a stream's readings back and deletes some while the senders run, and takes the bucket down now and then. */
export class ArchiveUser {
  readonly #context: ScenarioContext;

  constructor(context: ScenarioContext) {
    this.#context = context;
  }

  async run(deletions: number = this.#context.random.pick([0, 0, 1, 3])): Promise<void> {
    const { random } = this.#context;
    await Promise.all([this.#read(), this.#delete(deletions), random.chance(0.2) && this.#bucketOutage()]);
  }

  /** Reads everything back from a healed stream. */
  async stored(): Promise<Counted[]> {
    const { readings, complete } = await this.#readOnce(() => 1);
    ok(complete, "The stream has healed, and its readings are incomplete.");
    return readings;
  }

  async #readOnce(copiesOf: (reading: Sent) => number): Promise<{ readings: Counted[]; complete: boolean }> {
    const { worker, stream, sent, deletions, lateness, now, random } = this.#context;
    const answer = await worker.readings(stream, { limit: random.pick([200, 10_000]) });
    const timesAllowed = (reading: Sent) => (lateness.isUncountable(reading) ? 0 : copiesOf(reading));
    return { readings: checkStored(answer, now, { sent, deletions, timesAllowed }), complete: answer.complete };
  }

  async #read(): Promise<void> {
    const context = this.#context;
    for (await context.pause(40_000); !context.over; await context.pause(40_000)) {
      const answer = await context.withRetries(() => this.#readOnce(regionsOf), { once: true });
      if (answer) context.cluster.note(answer.complete ? "reads under faults" : "reads under faults, incomplete");
    }
  }

  async #delete(count: number): Promise<void> {
    const context = this.#context;
    const { random, stream, sent } = context;
    for (let left = count; left > 0; left--) {
      await context.pause((context.endMs - context.now) / left);
      if (context.over || sent.length === 0) return;
      const near = random.pick(sent);
      const reachMs = random.pick([3000, 60_000, 1e11]);
      const time = near.time ?? near.firstSentAt;
      const source = reachMs > 60_000 || random.chance(0.5) ? near.source : undefined;
      const selection = { from: time - random.between(0, reachMs), to: time + random.between(1, reachMs), source };
      const { from, to } = selection;
      const sources = source === undefined ? undefined : [source];
      const failed: number[] = [];
      const deletion = { ...selection, firstSentAt: context.now, failed, lastSentAt: Infinity, endedAt: Infinity };
      context.deletions.all.push(deletion);
      await context.withRetries(async () => {
        const sentAt = context.now;
        const deleted = await context.worker.deleteReadings(stream, { from, to, sources }).catch((error) => {
          failed.push(sentAt);
          throw error;
        });
        context.cluster.note("readings deleted", deleted);
        Object.assign(deletion, { lastSentAt: sentAt, endedAt: context.now });
      });
      context.cluster.note("deletions");
    }
  }

  async #bucketOutage(): Promise<void> {
    const context = this.#context;
    const { cluster, random } = context;
    await context.pause(context.endMs - context.now);
    cluster.note("outage of the bucket");
    cluster.bucket.down = true;
    await cluster.scheduler.sleep(random.between(2000, 45_000));
    cluster.bucket.down = false;
  }
}
