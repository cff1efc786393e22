import type { Directory, InstalledQuery } from "../protocol/directory.ts";
import { digest } from "../protocol/hash.ts";
import { limits } from "../protocol/limits.ts";
import type { Derivation } from "../protocol/operators.ts";
import { tuningOf } from "../protocol/settings.ts";
import { compile, compileDerived } from "../sql/compile.ts";
import type { DerivedPlan } from "../sql/derived/plan.ts";
import type { AggregatePlan } from "../sql/plan.ts";

export interface Query extends InstalledQuery {
  plan: AggregatePlan;
  /** The id of the fold that it shares with the queries of the same WHERE, GROUP BY and pane width. */
  fold: string;
  groupsMax: number;
}

export interface SharedFold {
  id: string;
  /** Oldest first. */
  queries: Query[];
  paneMs: number;
  /** Of its longest window. */
  lengthMs: number;
  groupsMax: number;
}

/** A directory's queries, compiled and sorted into folds. */
export interface QuerySet {
  foldsVersion: number;
  queries: Query[];
  folds: Map<string, SharedFold>;
}

/** The stream's `maxGroups`, or fewer where that many would make a window too large to assemble. */
export function groupsMaxOf(plan: AggregatePlan, maxGroups: number): number {
  const cellsPerGroup = (plan.window.lengthMs / plan.window.paneMs) * Math.max(1, plan.measures.length);
  return Math.max(1, Math.min(maxGroups, Math.floor(limits.windowCellsMax / cellsPerGroup)));
}

/** For SQL that was checked before it was stored. */
export function storedPlan(sql: string): AggregatePlan {
  const compiled = compile(sql);
  if (!compiled.ok || compiled.value.kind !== "aggregate") throw new Error(`A stored query does not compile: ${sql}`);
  return compiled.value;
}

const derivedPlans = new WeakMap<Derivation["inputs"], DerivedPlan>();

/** The same, for SQL over queries. */
export function storedDerivedPlan({ sql, inputs }: Derivation): DerivedPlan {
  if (!derivedPlans.has(inputs)) {
    const compiled = compileDerived(sql, new Map(inputs.map(({ name, shape }) => [name, shape])));
    if (!compiled.ok) throw new Error(`A stored query does not compile: ${sql}`);
    derivedPlans.set(inputs, compiled.value);
  }
  return derivedPlans.get(inputs)!;
}

export type ResultPlan = AggregatePlan | DerivedPlan;

/** For either kind. A query of a stream has no inputs. */
export function resultPlanOf(query: Derivation): ResultPlan {
  return query.inputs.length > 0 ? storedDerivedPlan(query) : storedPlan(query.sql);
}

/** Returns `previous` itself when it is still right. */
export function querySetOf(directory: Directory, previous?: QuerySet): QuerySet {
  if (previous?.foldsVersion === directory.foldsVersion) return previous;
  const { maxGroups } = tuningOf(directory.settings);
  const plans = new Map(previous?.queries.map((query) => [query.sql, query.plan]));
  const queries = directory.queries
    .map((installed): Query => {
      const plan = plans.get(installed.sql) ?? storedPlan(installed.sql);
      return { ...installed, plan, fold: digest(plan.foldKey), groupsMax: groupsMaxOf(plan, maxGroups) };
    })
    .sort((left, right) => left.since - right.since);

  const folds = new Map<string, SharedFold>();
  for (const query of queries) {
    const { paneMs, lengthMs } = query.plan.window;
    const fold = folds.get(query.fold) ?? { id: query.fold, queries: [], paneMs, lengthMs, groupsMax: 0 };
    fold.queries.push(query);
    fold.lengthMs = Math.max(fold.lengthMs, lengthMs);
    fold.groupsMax = Math.max(fold.groupsMax, query.groupsMax);
    folds.set(fold.id, fold);
  }
  return { foldsVersion: directory.foldsVersion, queries, folds };
}
