import { readingsTopic } from "../../core/protocol/delivery.ts";
import type { Directory, InstalledQuery } from "../../core/protocol/directory.ts";
import type { Interest } from "../../core/protocol/frames.ts";
import { digest } from "../../core/protocol/hash.ts";
import { namePattern } from "../../core/protocol/names.ts";
import type { Region } from "../../core/protocol/regions.ts";
import { compileRowFilter } from "../../core/sql/compile.ts";
import type { Plan } from "../../core/sql/plan.ts";
import { storedPlan } from "../../core/windows/query-set.ts";
import { Failure, notFound } from "../control/failure.ts";
import { planOf, sqlFailure, streamOf } from "../control/plans.ts";
import { requireQuery } from "../control/results.ts";
import type { Caller } from "../port.ts";

/** Where what a subscription asks for comes from. */
export interface Target {
  directory: Directory;
  topic: string;
  sql: string;
  plan: Plan;
  /** The query to install for as long as it is watched. */
  adHoc?: Omit<InstalledQuery, "since">;
  warnings: string[];
}

export async function targetOf(caller: Caller, interest: Interest, region: Region): Promise<Target> {
  if ("query" in interest) {
    if (!namePattern.test(interest.query)) throw notFound("query", interest.query.slice(0, 80));
    const { entry, directory } = await requireQuery(caller, interest.query);
    const plan = storedPlan(entry.sql);
    checkWhere(interest, plan);
    return { directory, topic: entry.incarnation, sql: entry.sql, plan, warnings: [] };
  }
  const { sql } = interest;
  const plan = planOf(sql);
  checkWhere(interest, plan);
  const found = { ...(await streamOf(caller, plan, region)), sql, plan };
  if (plan.kind === "filter") return { ...found, topic: readingsTopic };
  const id = `adhoc-${digest(plan.canonical)}`;
  return { ...found, topic: id, adHoc: { id, name: id, version: 1, sql, createdAt: caller.now(), operator: null } };
}

export function whereFailure({ where }: Pick<Interest, "where">, plan: Plan): Failure | undefined {
  if (where === undefined) return undefined;
  if (plan.kind === "filter") {
    return new Failure(400, "bad_frame", '"where" filters results. To filter readings, put WHERE in the SQL.');
  }
  const compiled = compileRowFilter(where, plan);
  return compiled.ok ? undefined : sqlFailure(compiled);
}

function checkWhere(interest: Interest, plan: Plan): void {
  const failure = whereFailure(interest, plan);
  if (failure) throw failure;
}
