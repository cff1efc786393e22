import { ok } from "node:assert/strict";
import { limits } from "../../core/protocol/limits.ts";
import type { Backfill } from "../../core/protocol/metadata/directory.ts";
import { type Covered, checkAnswers, type History } from "../checkers/checkers.ts";
import { type Counted, timesOf } from "../checkers/sent.ts";
import type { ScenarioContext } from "./context.ts";
import { type QueryModel, randomQuery } from "./query-model.ts";

interface MadeQuery {
  model: QueryModel;
  version: number;
  backfill: Backfill | undefined;
  /** When its SQL had been saved; 0 if that was before any reading. */
  madeAt: number;
}

/** Creates, edits and deletes a scenario's queries of the stream, and checks their results against their models. */
export class Queries {
  readonly #context: ScenarioContext;
  readonly #made = new Map<string, MadeQuery>();
  #count = 0;

  constructor(context: ScenarioContext) {
    this.#context = context;
  }

  async put(name: string, model: QueryModel, backfill?: Backfill): Promise<void> {
    const context = this.#context;
    const saved = await context.withRetries(() => context.worker.putQuery(name, model.sql, undefined, backfill));
    const { version } = saved!.entry;
    if (version === this.#made.get(name)?.version) return;
    this.#made.set(name, { model, version, backfill, madeAt: context.sent.length > 0 ? context.now : 0 });
  }

  /** Adds a query that nothing else reads, or with `edit` gives one of those new SQL. */
  async putSpare({ edit = false } = {}): Promise<void> {
    const { random, stream, now, cluster } = this.#context;
    const name = edit ? this.#pickSpare() : `spare-${this.#count++}`;
    if (name === undefined) return;
    const backfill = random.pick([undefined, "all", "all", "none", now - random.between(0, 3_600_000)] as const);
    await this.put(name, randomQuery(random, stream), backfill);
    cluster.note(edit ? "queries edited" : "queries added");
  }

  async deleteSpare(): Promise<void> {
    const context = this.#context;
    const name = this.#pickSpare();
    if (name === undefined) return;
    this.#made.delete(name);
    await context.withRetries(() => context.worker.deleteQuery(name)).catch((error) => ok(error.status === 404, error));
  }

  /** Returns each query's results, and the readings that they were computed from. */
  async check(counted: Counted[]): Promise<[string, History][]> {
    const { worker, settings } = this.#context;
    const histories: [string, History][] = [];
    for (const [name, made] of this.#made) {
      const { model, version } = made;
      const results = (await worker.results(name)).filter((result) => result.version === version);
      checkAnswers(model, results, counted, { ...this.#coveredBy(made), maxGroups: settings.maxGroups });
      histories.push([name, { results, readings: counted.filter(model.passes) }]);
    }
    return histories;
  }

  #coveredBy({ model, backfill = "recent", madeAt }: MadeQuery): Covered {
    const earlier = this.#context.sent.filter(({ firstSentAt }) => firstSentAt <= madeAt).map(timesOf);
    const missed = {
      oldest: Math.min(...earlier.map(({ oldest }) => oldest)),
      newest: Math.max(...earlier.map(({ newest }) => newest)),
    };
    if (backfill === "none") return { madeAt, from: Infinity, missed };
    // An object's clock may be a few seconds ahead.
    const recent = madeAt + 3000 - limits.backfillWindows * model.everyMs;
    return { madeAt, from: typeof backfill === "number" ? backfill : backfill === "all" ? -Infinity : recent };
  }

  #pickSpare(): string | undefined {
    const spare = [...this.#made.keys()].filter((name) => name.startsWith("spare-"));
    return spare.length > 0 ? this.#context.random.pick(spare) : undefined;
  }
}
