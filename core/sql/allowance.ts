import { limits } from "../protocol/limits.ts";
import { type Cost, type QueryCost, stepsOf } from "./cost.ts";

/** The work that a query or a subscription may cause, in steps. `limits` says what each figure means. */
export interface Allowance {
  readonly isToken: boolean;
  readonly readingStepsMax: number;
  readonly rowStepsMax: number;
  readonly resultStepsMax: number;
  readonly stepsPerReading: number;
  readonly stepsPerSecond: number;
  readonly overdraftSteps: number;
  readonly readingsOverdraftSteps: number;
  readonly paneBytesMax: number;
}

export const adminAllowance: Allowance = {
  isToken: false,
  readingStepsMax: limits.readingStepsMax,
  rowStepsMax: limits.rowStepsMax,
  resultStepsMax: limits.resultStepsMax,
  stepsPerReading: limits.stepsPerReading,
  stepsPerSecond: limits.stepsPerSecond,
  overdraftSteps: limits.overdraftSteps,
  readingsOverdraftSteps: limits.overdraftSteps,
  paneBytesMax: limits.paneBytesMax,
};

export const tokenAllowance: Allowance = {
  isToken: true,
  readingStepsMax: limits.tokenReadingStepsMax,
  rowStepsMax: limits.tokenRowStepsMax,
  resultStepsMax: limits.tokenResultStepsMax,
  stepsPerReading: limits.tokenStepsPerReading,
  stepsPerSecond: limits.tokenStepsPerSecond,
  overdraftSteps: limits.tokenOverdraftSteps,
  readingsOverdraftSteps: limits.tokenReadingsOverdraftSteps,
  paneBytesMax: limits.tokenPaneBytesMax,
};

/** `startedBy` is the id of the issued token that asked for the work, if one did. */
export const allowanceOf = (startedBy: string | undefined) =>
  startedBy === undefined ? adminAllowance : tokenAllowance;

/** The step limit for one result with so many groups. Each group gets `freeRowSteps`, so plain rows never exceed it. */
export const resultStepsMaxOf = ({ resultStepsMax }: Allowance, groups: number) =>
  resultStepsMax + limits.freeRowSteps * groups;

const formatSteps = (steps: number) => Math.round(steps).toLocaleString("en");
const costlier = (left: Cost, right: Cost) => (stepsOf(left) >= stepsOf(right) ? left : right);

function advice({ isToken }: Allowance): string {
  return isToken ? ", or ask the admin for a named query, which may cost more." : ".";
}

/** Why a plan costs too much whatever the readings, if it does. */
export function whyRefused({ where, fold, group, row }: QueryCost, allowance: Allowance): string | undefined {
  const fault = (steps: number, unit: string, stepsMax: number, part: string) =>
    `This takes about ${formatSteps(steps)} steps of work for each ${unit}, and the limit is ${formatSteps(stepsMax)}. ` +
    `What costs most is ${part}. Use fewer or simpler expressions and less text${advice(allowance)}`;
  const readingSteps = stepsOf(where) + stepsOf(fold);
  if (readingSteps > allowance.readingStepsMax)
    return fault(readingSteps, "reading", allowance.readingStepsMax, costlier(where, fold).costliest);
  const rowSteps = group + stepsOf(row);
  if (rowSteps <= allowance.rowStepsMax) return undefined;
  return fault(rowSteps, "row", allowance.rowStepsMax, group > stepsOf(row) ? "its aggregates" : row.costliest);
}

/** Beyond a plain query's cost each, all of a token's aggregates on one stream share the limit for a single query. */
export function whyRefusedTogether(costs: QueryCost[]): string | undefined {
  const excess = (stepsIn: (cost: QueryCost) => number, plainSteps: number) =>
    costs.reduce((sum, cost) => sum + Math.max(0, stepsIn(cost) - plainSteps), 0);
  const readingSteps = excess(({ where, fold }) => stepsOf(where) + stepsOf(fold), 2 * limits.plainFilterSteps);
  const rowSteps = excess(({ group, row }) => group + stepsOf(row), limits.freeRowSteps);
  if (readingSteps <= tokenAllowance.readingStepsMax && rowSteps <= tokenAllowance.rowStepsMax) return undefined;
  return (
    `With this one, the token's aggregates on the stream take more work for each ${rowSteps > tokenAllowance.rowStepsMax ? "row" : "reading"} ` +
    `than it is allowed. Unsubscribe from another, or use fewer and simpler expressions${advice(tokenAllowance)}`
  );
}

/** Why a condition on the rows of results costs too much, if it does. */
export function whyConditionRefused(cost: Cost, allowance: Allowance): string | undefined {
  if (stepsOf(cost) <= allowance.readingStepsMax) return undefined;
  return (
    `This condition takes about ${formatSteps(stepsOf(cost))} steps of work for each row, and the limit is ` +
    `${formatSteps(allowance.readingStepsMax)}. Use fewer or simpler tests and less text: IN is cheaper than a run of OR.`
  );
}

/** The reasons for which work that was admitted is stopped. */
export const whyStopped = {
  result: ({ group, row }: QueryCost, allowance: Allowance) =>
    `One window's result took more work than is allowed. What costs most is ` +
    `${group > 4 * stepsOf(row) ? "its aggregates" : row.costliest}, over so many groups or such long text. ` +
    `Use fewer groups, or fewer and simpler columns${advice(allowance)}`,
  folding: ({ where, fold, group }: QueryCost, allowance: Allowance) =>
    `It took more work than ${allowance.isToken ? "is left to this token" : "is allowed"} at the rate that readings came. ` +
    `What costs most is ${group > stepsOf(where) + stepsOf(fold) ? "keeping its aggregates for so many groups" : costlier(where, fold).costliest}. ` +
    `Use fewer aggregates or groups, or a narrower and simpler WHERE${advice(allowance)}`,
  closing: (allowance: Allowance) =>
    `It took more work than ${allowance.isToken ? "is left to this token" : "is allowed"} to close so many windows of ` +
    `so many rows. Use a longer WINDOW or EVERY, or fewer groups and columns${advice(allowance)}`,
  arrears: "This token's earlier SQL took more work than it is allowed. It may start costly SQL again within a minute.",
  search:
    "Finding the readings that came before its windows took more work than this token is allowed. Use a shorter MAX GAP, " +
    "or for INCREASE and its kin ask the admin to save it as a named query.",
  storage: (allowance: Allowance) =>
    `Its unfinished windows took more storage than is allowed. Use fewer groups or aggregates, a shorter WINDOW or a ` +
    `longer EVERY, or on a manual clock seal more often${advice(allowance)}`,
  longText: ({ where, fold }: QueryCost) =>
    `It takes more work than is left to this token, since the readings have such long text. What costs most is ` +
    `${(where.perCharacter > fold.perCharacter ? where : fold).costliest}. Read that text fewer times${advice(tokenAllowance)}`,
  request: 'Its "where" takes too much work over so many rows. Use a simpler one, or a shorter range or lower limit.',
  filters:
    "Every reading is tested against all of this token's subscriptions, and with this one that takes more work than it is " +
    "allowed. Use a simpler WHERE, or unsubscribe from another.",
  subscription: ({ costliest }: Cost, allowance: Allowance) =>
    `This subscription took more work than ${allowance.isToken ? "is left to its token" : "is allowed"}. What costs most is ` +
    `${costliest}, over so many rows or such long text. Use fewer or simpler subscriptions${advice(allowance)}`,
};
