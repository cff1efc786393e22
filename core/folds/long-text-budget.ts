import type { Batch } from "../batch/batch.ts";
import type { InstalledQuery } from "../protocol/metadata/directory.ts";
import { tokenAllowance, whyStopped } from "../sql/allowance.ts";
import type { Query, QuerySet } from "./query-set.ts";

/**
 * A plan is admitted on its cost for readings with short text. This holds tokens' queries to their allowance, over one
 * parcel, when the text is long. Check it before folding, or one request could keep a leaf busy indefinitely.
 */
export class LongTextBudget {
  /** Oldest first. */
  readonly #queries: Query[];
  /** By token. */
  readonly #debts = new Map<string, number>();

  constructor({ queries }: QuerySet) {
    this.#queries = queries.filter(({ startedBy, stopped }) => startedBy !== undefined && !stopped);
  }

  /** The queries that cannot afford these rows, each with the reason for which it must be stopped. */
  overspentBy(batch: Batch, rows: Uint16Array): InstalledQuery[] {
    const debts = new Map<string, number>();
    const overspent = this.#queries.filter(({ plan, startedBy }) => {
      const { where, fold } = plan.cost;
      const before =
        debts.get(startedBy!) ?? (this.#debts.get(startedBy!) ?? 0) - rows.length * tokenAllowance.stepsPerReading;
      const debt = before + (where.perCharacter + fold.perCharacter) * plan.longCharacters(batch, rows);
      if (debt > tokenAllowance.overdraftSteps) return true;
      debts.set(startedBy!, debt);
      return false;
    });
    for (const [token, debt] of debts) this.#debts.set(token, Math.max(0, debt));
    return overspent.map((query) => ({ ...query, stopped: whyStopped.longText(query.plan.cost) }));
  }
}
