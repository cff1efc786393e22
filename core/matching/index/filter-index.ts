import type { Batch } from "../../batch/batch.ts";
import { append } from "../../lists.ts";
import { limits } from "../../protocol/limits.ts";
import { adminAllowance } from "../../sql/allowance.ts";
import { type Cost, CostEstimator, stepsOf } from "../../sql/cost.ts";
import { Scope } from "../../sql/evaluate/cursor.ts";
import { parseQuery } from "../../sql/parse/parse.ts";
import { type Filter, upToDate } from "../filter.ts";
import { FilterTrie } from "./filter-trie.ts";
import { type IndexPath, indexPathsOf } from "./index-path.ts";
import { mergeRows } from "./merge-rows.ts";

interface Test {
  readonly cost: Cost;
  /** The steps that long text in these rows adds to the usual cost. */
  extraSteps(batch: Batch, rows: number[]): number;
  /** Those of `rows` on which WHERE is TRUE. Leaves `rows` as it is, and may return it. */
  passing(batch: Batch, rows: number[]): number[];
}

/** Whether a holder will pay for its filter to be tested on long text. */
type Affords<Holder> = (holder: Holder, steps: number, cost: Cost) => boolean;

interface Entry<Holder> {
  readonly sql: string;
  readonly holders: Set<Holder>;
  paths: readonly IndexPath<Entry<Holder>>[];
  /** Compiled when the first candidate row arrives, so that a cold start parses nothing. */
  test: Test | undefined;
}

/** Matches readings against many filters. A holder is whoever wants a filter's matches, and is compared by identity. */
export class FilterIndex<Holder> {
  readonly #entries = new Map<string, Entry<Holder>>();
  readonly #trie = new FilterTrie<Entry<Holder>>();

  /** Filters are compared by their SQL. Adding the same filter and holder twice changes nothing. */
  add(filter: Filter, holder: Holder): void {
    const { sql } = filter;
    if (this.#entries.get(sql)?.holders.add(holder)) return;
    const entry: Entry<Holder> = { sql, holders: new Set([holder]), paths: [], test: undefined };
    entry.paths = entry.paths.concat(...upToDate(filter).cover.map((box) => indexPathsOf(box, entry)));
    for (const path of entry.paths) this.#trie.add(path);
    this.#entries.set(sql, entry);
  }

  delete({ sql }: Filter, holder: Holder): void {
    const entry = this.#entries.get(sql);
    if (!entry?.holders.delete(holder) || entry.holders.size > 0) return;
    for (const path of entry.paths) this.#trie.delete(path);
    this.#entries.delete(sql);
  }

  /** The number of distinct filters. */
  get size(): number {
    return this.#entries.size;
  }

  /**
   * For each holder with a match, a new ascending list of the rows that any of its filters selects. If long text makes
   * a filter costly and no holder `affords` the test, all the filter's candidate rows pass untested.
   */
  match(batch: Batch, affords: Affords<Holder> = () => false): Map<Holder, number[]> {
    const everyRow = new Array<number>(batch.count);
    for (let row = 0; row < batch.count; row++) everyRow[row] = row;
    const candidates = new Map<Entry<Holder>, number[][]>();
    this.#trie.search(batch, everyRow, candidates);

    const passed = new Map<Holder, number[][]>();
    for (const [entry, lists] of candidates) {
      entry.test ??= testOf(entry.sql);
      const { test } = entry;
      let rows = mergeRows(lists);
      const steps = test.extraSteps(batch, rows);
      const isPlain = steps <= rows.length * limits.plainFilterSteps;
      if (isPlain || [...entry.holders].some((holder) => affords(holder, steps, test.cost)))
        rows = test.passing(batch, rows);
      if (rows.length > 0) for (const holder of entry.holders) append(passed, holder, rows);
    }
    const matches = new Map<Holder, number[]>();
    for (const [holder, lists] of passed) matches.set(holder, mergeRows(lists).slice());
    return matches;
  }
}

/** The SQL was compiled when its filter was made, so it is known to be valid. */
function testOf(sql: string): Test {
  const [{ where }] = parseQuery(sql);
  const { cost } = new CostEstimator().expressions("WHERE", [where]);
  if (!where) return { cost, extraSteps: () => 0, passing: (_batch, rows) => rows };
  // A filter stored before there were budgets may exceed even the admin's. It matches nothing: nobody can resume it.
  if (stepsOf(cost) > adminAllowance.readingStepsMax) return { cost, extraSteps: () => 0, passing: () => [] };
  const scope = new Scope();
  const condition = scope.formula(where);
  return {
    cost,
    extraSteps: (batch, rows) => cost.perCharacter * scope.longCharacters(batch, rows),
    passing(batch, rows) {
      const cursor = scope.open(batch);
      return rows.filter((row) => cursor.value(condition, row) === true);
    },
  };
}
