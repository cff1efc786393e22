import { readingsTopic } from "../../core/protocol/delivery.ts";
import type { Directory, InstalledQuery } from "../../core/protocol/directory.ts";
import type { Interest } from "../../core/protocol/frames.ts";
import { digest } from "../../core/protocol/hash.ts";
import { namePattern } from "../../core/protocol/names.ts";
import type { Region } from "../../core/protocol/regions.ts";
import type { Pass } from "../../core/protocol/tokens.ts";
import { compileRowFilter } from "../../core/sql/compile.ts";
import type { Plan } from "../../core/sql/plan.ts";
import { storedPlan } from "../../core/windows/query-set.ts";
import { Failure, notFound, outOfScope } from "../control/failure.ts";
import { planOf, sqlFailure, streamOf } from "../control/plans.ts";
import { requireQuery } from "../control/results.ts";
import { screenFailure } from "../control/screens.ts";
import { requireStream } from "../control/streams.ts";
import type { Caller } from "../port.ts";
import { permittedSql, requireQueryAllowance } from "./allowances.ts";
import type { View } from "./views.ts";

/** Where what a subscription asks for comes from. */
export interface Target {
  directory: Directory;
  topic: string;
  sql: string;
  plan: Plan;
  /** The query to install for as long as it is watched. */
  adHoc?: Omit<InstalledQuery, "since">;
  restriction?: View["restriction"];
  warnings: string[];
}

/** `pass` is undefined for the admin token. */
export async function targetOf(caller: Caller, interest: Interest, region: Region, pass?: Pass): Promise<Target> {
  if ("query" in interest) {
    if (pass && !pass.queries.includes(interest.query)) throw outOfScope("queries", interest.query);
    if (!namePattern.test(interest.query)) throw notFound("query", interest.query.slice(0, 80));
    const { entry, directory } = await requireQuery(caller, interest.query);
    const plan = storedPlan(entry.sql);
    const restriction = pass?.where === undefined ? undefined : { where: pass.where, version: entry.version };
    checkWhere({ ...interest, restriction }, plan);
    return { directory, topic: entry.incarnation, sql: entry.sql, plan, restriction, warnings: [] };
  }
  const { sql, plan } = pass ? permittedSql(interest.sql, pass) : { sql: interest.sql, plan: planOf(interest.sql) };
  checkWhere(interest, plan);
  // A token that reads makes no stream.
  const stream = pass
    ? { directory: await requireStream(caller, plan.from), warnings: [] }
    : await streamOf(caller, plan, region);
  const found = { ...stream, sql, plan };
  if (plan.kind === "filter") return { ...found, topic: readingsTopic };
  const id = `adhoc-${digest(plan.canonical)}`;
  const startedBy = pass && { startedBy: pass.id };
  const adHoc = { id, name: id, version: 1, sql, createdAt: caller.now(), operator: null, ...startedBy };
  requireQueryAllowance(found.directory, adHoc);
  return { ...found, topic: id, adHoc };
}

type Conditions = Partial<Pick<View, "where" | "restriction">>;

export function whereFailure({ where, restriction }: Conditions, plan: Plan): Failure | undefined {
  const forbidden = plan.kind === "filter" ? undefined : screenFailure(plan, restriction?.where);
  if (forbidden || where === undefined) return forbidden;
  if (plan.kind === "filter") {
    return new Failure(400, "bad_frame", '"where" filters results. To filter readings, put WHERE in the SQL.');
  }
  const compiled = compileRowFilter(where, plan);
  return compiled.ok ? undefined : sqlFailure(compiled);
}

function checkWhere(conditions: Conditions, plan: Plan): void {
  const failure = whereFailure(conditions, plan);
  if (failure) throw failure;
}
