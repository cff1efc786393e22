import { setTimeout as sleep } from "node:timers/promises";
import { BridgenetError, type Row, type SqlAnswer, type SqlOptions } from "../../client/index.ts";
import type { OncePlan } from "../../core/sql/once.ts";
import { parseQuery } from "../../core/sql/parse/parse.ts";
import { orderingAcross } from "../../core/sql/plan/across-windows.ts";
import { firstEndingAfter, firstStartFrom, startAfter, type Windowing } from "../../core/windows/bounds.ts";
import type { Api } from "../api.ts";
import { incompleteError } from "../errors.ts";
import { interruption } from "../interruption.ts";
import { showProgress } from "../output/terminal.ts";

/** Readings that came out of order are compared with the archive before they count, and answers wait only briefly. */
const settling = { triesMax: 600, pauseMs: 250 } as const;

/** What a stream holds. */
export type Extent = { count: number; firstMs: number; lastMs: number };

/** The stream must hold a reading. */
export async function extentOf(api: Api, stream: string): Promise<Extent> {
  const sql = `SELECT COUNT(*) AS "count", MIN(time) AS "firstMs", MAX(time) AS "lastMs" FROM "${stream}"`;
  return (await completeAnswer<Extent>(api, sql)).rows![0]!;
}

/** The answer to SQL over `stream`. One that is too large for a reply comes in parts, in order of time, if it can. */
export async function* answersTo(api: Api, stream: string, sql: string, plan: OncePlan): AsyncGenerator<SqlAnswer> {
  const unit = unitOf(sql, plan);
  let extent: Extent | undefined;

  async function* between(from?: number, to?: number): AsyncGenerator<SqlAnswer> {
    try {
      yield await completeAnswer(api, sql, { from, to });
    } catch (error) {
      if (!(unit && isTooLarge(error))) throw error;
      extent ??= await extentOf(api, stream);
      const start = from ?? firstEndingAfter(unit, Math.floor(extent.firstMs));
      const end = to ?? Math.floor(extent.lastMs) + 1;
      if (startAfter(unit, firstStartFrom(unit, start)) >= end) throw error;
      const middle = Math.floor((start + end) / 2);
      yield* between(from, middle);
      yield* between(middle, to);
    }
  }
  yield* between();
}

/** The smallest spans that can be asked about apart. Undefined if every row depends on the whole range. */
function unitOf(sql: string, plan: OncePlan): Windowing | undefined {
  if (plan.kind === "aggregate") {
    const spansWindows = plan.whole || plan.fill !== undefined || orderingAcross(parseQuery(sql)[0]) !== undefined;
    return spansWindows ? undefined : plan.window;
  }
  const picks = plan.orderBy.length > 0 || plan.limit !== undefined || plan.firstPer !== undefined;
  return picks ? undefined : { lengthMs: 1, everyMs: 1 };
}

/** Costly SQL has the same code, and is not helped by asking in parts. */
function isTooLarge(error: unknown): boolean {
  return error instanceof BridgenetError && error.code === "too_expensive" && error.message.startsWith("The answer ");
}

async function completeAnswer<R = Row>(api: Api, sql: string, range?: SqlOptions): Promise<SqlAnswer<R>> {
  for (let tries = 0; tries < settling.triesMax; tries++) {
    const answer = await api.sql<R>(sql, range);
    if (answer.complete) return answer;
    showProgress(undefined, "checking for duplicates");
    await sleep(settling.pauseMs, undefined, { signal: interruption });
  }
  throw incompleteError();
}
