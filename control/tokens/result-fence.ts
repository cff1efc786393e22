import { forbidden, tooExpensive } from "../../cluster/errors.ts";
import { type ResultPlan, resultPlanOf } from "../../core/folds/query-set.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { QueryEntry } from "../../core/protocol/metadata/directory.ts";
import type { Credential } from "../../core/protocol/metadata/tokens.ts";
import { adminAllowance, tokenAllowance, whyConditionRefused, whyStopped } from "../../core/sql/allowance.ts";
import { compileRowFilter } from "../../core/sql/compile.ts";
import { type Cost, stepsOf } from "../../core/sql/cost.ts";
import { applyFenceToRows, type RowFence } from "../../core/sql/fence.ts";
import { orFailure, requireAffordable } from "../queries/plans.ts";
import { ParsedResult, type StoredResult } from "../queries/results/parsed-result.ts";

/** Who reads a named query's results, and which rows they ask for. */
export interface ResultReader {
  /** Undefined for the admin token. */
  credential?: Pick<Credential, "where"> | undefined;
  where?: string | undefined;
}

/** What an issued token may see of a named query: results of the current `version`, and the rows that meet its `where`. */
export interface Restriction {
  where: string | undefined;
  version: number;
}

export interface Conditions {
  restriction?: Restriction | undefined;
  /** The reader's own condition. It sees only the rows that the restriction lets through. */
  where?: string | undefined;
}

/** Filters results down to the rows that one reader may see and has asked for. */
export interface ResultFence {
  /** The cost of the reader's own condition, for one row. */
  readonly cost: Cost | undefined;
  /** The work that `apply` will take. */
  measure(result: StoredResult): { rows: number; steps: number };
  /** The JSON to send to the reader. Null if the result is of a version of the query that the reader may not see. */
  apply(result: StoredResult): string | null;
}

export function restrictionOf(
  credential: ResultReader["credential"],
  { version }: QueryEntry,
): Restriction | undefined {
  return credential && { where: credential.where, version };
}

/** The fence for all the results of one request. Together they may take as many steps as making one result may. */
export function fenceForRequest(
  query: QueryEntry,
  { credential, where }: ResultReader,
): (json: string) => string | null {
  if (!credential && where === undefined) return (json) => json;
  const allowance = credential ? tokenAllowance : adminAllowance;
  const fence = resultFenceOf(resultPlanOf(query), { restriction: restrictionOf(credential, query), where });
  requireAffordable(fence.cost && whyConditionRefused(fence.cost, allowance));
  let stepsLeft = allowance.resultStepsMax;
  return (json) => {
    const stored = { json };
    const { rows, steps } = fence.measure(stored);
    stepsLeft += rows * limits.freeRowSteps - steps;
    if (stepsLeft < 0) throw tooExpensive(whyStopped.request);
    return fence.apply(stored);
  };
}

/** `plan` is that of the restriction's version. 403 if the token's `where` does not fit it, and 400 if the reader's does not. */
export function resultFenceOf(plan: ResultPlan, { restriction, where }: Conditions): ResultFence {
  const permits = restriction?.where === undefined ? undefined : permittedRows(plan, restriction.where);
  const wants = where === undefined ? undefined : orFailure(compileRowFilter(where, plan));
  const isHidden = ({ json }: StoredResult) =>
    restriction !== undefined && !allowsVersion(restriction, versionOf(json));
  return {
    cost: wants?.cost,
    measure(stored) {
      if (!wants || isHidden(stored)) return { rows: 0, steps: 0 };
      const parsed = ParsedResult.of(stored);
      const steps = parsed.candidates(wants).length * stepsOf(wants.cost, parsed.characters);
      return { rows: parsed.result.rows.length, steps };
    },
    apply(stored) {
      if (isHidden(stored)) return null;
      if (!permits && !wants) return stored.json;
      const parsed = ParsedResult.of(stored);
      const rows = parsed.candidates(wants).filter((row) => (permits?.(row) ?? true) && (wants?.(row) ?? true));
      // `other` and `readingCount` cover every group, so they would reveal rows outside the fence.
      return JSON.stringify({ ...parsed.result, rows, ...(permits && { readingCount: null, other: undefined }) });
    },
  };
}

/**
 * An earlier version may show data that the query's owner has since removed. A later version is the current SQL, which
 * the restriction has not caught up with, but its columns may mean something else to a token's `where`.
 */
function allowsVersion({ where, version }: Restriction, given: number): boolean {
  return where === undefined ? given >= version : given === version;
}

/** A result has its version before its rows, so those need not be parsed. */
function versionOf(json: string): number {
  return Number(/"version":(\d+)/.exec(json)?.[1]);
}

function permittedRows(plan: ResultPlan, restriction: string) {
  // A derived query's column may have a field's name and yet hold anything.
  const judged: RowFence =
    plan.kind === "derived" ? { ok: false, reason: "it reads other queries" } : applyFenceToRows(plan, restriction);
  if (!judged.ok) throw forbidden(`This token's "where" cannot be applied to that query: ${judged.reason}.`);
  return judged.keeps;
}
