import { Failure } from "../../../cluster/errors.ts";
import { listOperatorLocations } from "../../../cluster/operators/client.ts";
import { askOperator } from "../../../cluster/operators/locator.ts";
import type { BoundSql } from "../../../control/queries/binding.ts";
import { planDerivedQuery } from "../../../control/queries/derived-planning.ts";
import { getOrCreate } from "../../../core/lists.ts";
import { digest } from "../../../core/protocol/hash.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { DerivedQueryWork } from "../../../core/protocol/messages/operators.ts";
import { operatorName } from "../../../core/protocol/names.ts";
import type { Region } from "../../../core/protocol/regions.ts";
import { randomId } from "../../../runtime/calls.ts";
import { type Caller, promptDeadlineMs } from "../../../runtime/port.ts";

interface Found {
  operator: string;
  /** The operator's work, if the operator does not exist yet. */
  birth?: DerivedQueryWork;
}

/** Finds or plans the operator for ad-hoc SQL over queries. Two gateways that ask at once may each make their own. */
export class AdHocOperators {
  readonly #caller: Caller;
  readonly #watched: (signature: string) => string | undefined;
  readonly #searches = new Map<string, Promise<Found>>();

  /** `watched` returns the operator with a given signature, if this gateway already watches one. */
  constructor(caller: Caller, watched: (signature: string) => string | undefined) {
    this.#caller = caller;
    this.#watched = watched;
  }

  async operatorFor(sql: string, bound: BoundSql, region: Region): Promise<Found & { signature: string }> {
    const reads = Object.fromEntries(bound.entries.map(({ entry }) => [entry.incarnation, entry.version]));
    const signature = digest(JSON.stringify([bound.plan.canonical, reads]));
    const operator = this.#watched(signature);
    if (operator !== undefined) return { operator, signature };
    const search = () =>
      this.#search(sql, bound, region, { signature, reads }).finally(() => this.#searches.delete(signature));
    return { ...(await getOrCreate(this.#searches, signature, search)), signature };
  }

  async #search(
    sql: string,
    bound: BoundSql,
    region: Region,
    unnamed: Required<DerivedQueryWork>["unnamed"],
  ): Promise<Found> {
    const caller = this.#caller;
    const locations = (await listOperatorLocations(caller)).filter(({ reads }) => reads);
    for (const { operator, signature } of locations) {
      if (signature !== unnamed.signature) continue;
      if ((await askOperator(caller, operator, "status", {}, { deadlineMs: promptDeadlineMs })).ok) return { operator };
    }
    for (const { entry } of bound.entries) {
      if (locations.filter(({ reads }) => Object.hasOwn(reads!, entry.incarnation)).length < limits.readersMax)
        continue;
      const message = `Query ${entry.name} is already read by ${limits.readersMax} distinct subscriptions to SQL.`;
      throw new Failure(409, "too_many", message);
    }
    const { host, stages } = await planDerivedQuery(caller, bound, region);
    const query = `adhoc-${unnamed.signature}`;
    const birth: DerivedQueryWork = { kind: "derive", query, version: 1, sql, inputs: bound.inputs, stages, unnamed };
    // Only the admin subscribes to SQL over queries, so no token gains the past by this.
    return { operator: operatorName(randomId(caller), host), birth: { ...birth, backfill: "open" } };
  }
}
