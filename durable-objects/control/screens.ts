import type { QueryEntry } from "../../core/protocol/directory.ts";
import type { Result } from "../../core/protocol/result.ts";
import { type RowRestriction, restrictRows } from "../../core/sql/restriction.ts";
import { type ResultPlan, resultPlanOf } from "../../core/windows/query-set.ts";
import { type Failure, forbidden } from "../kit/failure.ts";

/**
 * What a token's `where` lets through of a named query's result, as JSON. Null if the result is of another version of
 * the query, in which a column of the same name may mean something else.
 */
export type Screen = (json: string) => string | null;

export function screenFailure(plan: ResultPlan, restriction: string | undefined): Failure | undefined {
  const judged = restriction === undefined ? undefined : judge(plan, restriction);
  return judged?.ok === false ? unscreenable(judged.reason) : undefined;
}

/** `plan` is that of `version`. 403 if the restriction cannot be applied to it. */
export function screenOf(plan: ResultPlan, version: number, restriction: string): Screen {
  const judged = judge(plan, restriction);
  if (!judged.ok) throw unscreenable(judged.reason);
  return (json) => {
    // `other` and `readingCount` are made of every group.
    const { other: _, ...result }: Result = JSON.parse(json);
    if (result.version !== version) return null;
    return JSON.stringify({ ...result, readingCount: null, rows: result.rows.filter(judged.keeps) } satisfies Result);
  };
}

/** With no restriction, it lets everything through. */
export function screenFor(query: QueryEntry, restriction: string | undefined): Screen {
  return restriction === undefined ? (json) => json : screenOf(resultPlanOf(query), query.version, restriction);
}

/** A column of a query over queries may bear a field's name and hold anything. */
function judge(plan: ResultPlan, restriction: string): RowRestriction {
  return plan.kind === "derived" ? { ok: false, reason: "it reads other queries" } : restrictRows(plan, restriction);
}

function unscreenable(reason: string): Failure {
  return forbidden(`This token's "where" cannot be applied to that query: ${reason}.`);
}
