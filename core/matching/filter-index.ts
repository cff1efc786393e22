import type { Batch } from "../batch/batch.ts";
import { append } from "../lists.ts";
import { adminAllowance } from "../sql/allowance.ts";
import { Estimate, stepsOf } from "../sql/cost.ts";
import { Scope } from "../sql/cursor.ts";
import { parseQuery } from "../sql/parse.ts";
import { type Filter, upToDate } from "./filter.ts";
import { mergeRows } from "./merge-rows.ts";
import { type Route, routesOf } from "./route.ts";
import { Sieve } from "./sieve.ts";

/** Those of `rows` on which WHERE is TRUE. Leaves `rows` as it is, and may return it. */
type Test = (batch: Batch, rows: number[]) => number[];

interface Entry<Holder> {
  readonly sql: string;
  readonly holders: Set<Holder>;
  routes: readonly Route<Entry<Holder>>[];
  /** Made for the first candidate, so that a cold start parses nothing. */
  test: Test | undefined;
}

/** Says who wants which readings. Holders are compared by identity, and filters by their SQL. */
export class FilterIndex<Holder> {
  readonly #entries = new Map<string, Entry<Holder>>();
  readonly #sieve = new Sieve<Entry<Holder>>();

  /** Adding a pair twice changes nothing. */
  add(filter: Filter, holder: Holder): void {
    const { sql } = filter;
    if (this.#entries.get(sql)?.holders.add(holder)) return;
    const entry: Entry<Holder> = { sql, holders: new Set([holder]), routes: [], test: undefined };
    entry.routes = entry.routes.concat(...upToDate(filter).cover.map((box) => routesOf(box, entry)));
    for (const route of entry.routes) this.#sieve.add(route);
    this.#entries.set(sql, entry);
  }

  delete({ sql }: Filter, holder: Holder): void {
    const entry = this.#entries.get(sql);
    if (!entry?.holders.delete(holder) || entry.holders.size > 0) return;
    for (const route of entry.routes) this.#sieve.delete(route);
    this.#entries.delete(sql);
  }

  /** The number of distinct filters. */
  get size(): number {
    return this.#entries.size;
  }

  /** For each holder with a match, the rows that any of its filters selects: ascending, and the caller's to keep. */
  match(batch: Batch): Map<Holder, number[]> {
    const everyRow = new Array<number>(batch.count);
    for (let row = 0; row < batch.count; row++) everyRow[row] = row;
    const candidates = new Map<Entry<Holder>, number[][]>();
    this.#sieve.search(batch, everyRow, candidates);

    const passed = new Map<Holder, number[][]>();
    for (const [entry, lists] of candidates) {
      entry.test ??= testOf(entry.sql);
      const rows = entry.test(batch, mergeRows(lists));
      if (rows.length > 0) for (const holder of entry.holders) append(passed, holder, rows);
    }
    const matches = new Map<Holder, number[]>();
    for (const [holder, lists] of passed) matches.set(holder, mergeRows(lists).slice());
    return matches;
  }
}

/** The SQL has been compiled before, to make its filter, so it holds no mistake. */
function testOf(sql: string): Test {
  const [{ where }] = parseQuery(sql);
  if (!where) return (_batch, rows) => rows;
  // A filter that was stored before filters had a budget may cost more than anyone is allowed. Its gateway ends it.
  if (stepsOf(new Estimate().expressions("WHERE", [where]).cost) > adminAllowance.readingStepsMax) return () => [];
  const scope = new Scope();
  const condition = scope.formula(where);
  return (batch, rows) => {
    const cursor = scope.open(batch);
    return rows.filter((row) => cursor.value(condition, row) === true);
  };
}
