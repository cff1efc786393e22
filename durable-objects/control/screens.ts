import type { QueryEntry } from "../../core/protocol/directory.ts";
import type { Result } from "../../core/protocol/result.ts";
import type { Pass } from "../../core/protocol/tokens.ts";
import { compileRowFilter } from "../../core/sql/compile.ts";
import { type RowRestriction, restrictRows } from "../../core/sql/restriction.ts";
import { type ResultPlan, resultPlanOf } from "../../core/windows/query-set.ts";
import { forbidden } from "../kit/failure.ts";
import { orFailure } from "./plans.ts";

/** Who reads a named query's results, and which rows they ask for. */
export interface Reader {
  /** Undefined for the admin token. */
  pass?: Pick<Pass, "where"> | undefined;
  where?: string | undefined;
}

/** What an issued token may see of a named query: results of the current `version`, and the rows that meet its `where`. */
export interface Restriction {
  where: string | undefined;
  version: number;
}

export interface Conditions {
  restriction?: Restriction | undefined;
  /** The reader's own. It sees only the rows that the restriction lets through. */
  where?: string | undefined;
}

/** A result's JSON as one reader is to get it. Null if it is of a version of the query that the reader may not see. */
export type Screen = (json: string) => string | null;

export function restrictionOf(pass: Reader["pass"], { version }: QueryEntry): Restriction | undefined {
  return pass && { where: pass.where, version };
}

export function screenFor(query: QueryEntry, { pass, where }: Reader): Screen {
  if (!pass && where === undefined) return (json) => json;
  return screenOf(resultPlanOf(query), { restriction: restrictionOf(pass, query), where });
}

/** `plan` is that of the restriction's version. 403 if the token's `where` does not fit it, and 400 if the reader's does not. */
export function screenOf(plan: ResultPlan, { restriction, where }: Conditions): Screen {
  const permits = restriction?.where === undefined ? undefined : permittedRows(plan, restriction.where);
  const wants = where === undefined ? undefined : orFailure(compileRowFilter(where, plan));
  return (json) => {
    if (restriction && !allowsVersion(restriction, versionOf(json))) return null;
    if (!permits && !wants) return json;
    let result: Result = JSON.parse(json);
    // `other` and `readingCount` are made of every group.
    if (permits) result = { ...result, readingCount: null, rows: result.rows.filter(permits), other: undefined };
    return JSON.stringify(wants ? { ...result, rows: result.rows.filter(wants) } : result);
  };
}

/**
 * An earlier version may show what its owner has since taken out. A later one is the current SQL, of which word has yet
 * to come, but its columns may mean something else to a token's `where`.
 */
function allowsVersion({ where, version }: Restriction, given: number): boolean {
  return where === undefined ? given >= version : given === version;
}

/** A result has its version before its rows, so those need not be parsed. */
function versionOf(json: string): number {
  return Number(/"version":(\d+)/.exec(json)?.[1]);
}

function permittedRows(plan: ResultPlan, restriction: string) {
  // A column of a query over queries may bear a field's name and hold anything.
  const judged: RowRestriction =
    plan.kind === "derived" ? { ok: false, reason: "it reads other queries" } : restrictRows(plan, restriction);
  if (!judged.ok) throw forbidden(`This token's "where" cannot be applied to that query: ${judged.reason}.`);
  return judged.keeps;
}
