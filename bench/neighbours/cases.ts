import { setTimeout as sleep } from "node:timers/promises";
import { limits } from "../../core/protocol/limits.ts";
import {
  type Allowance,
  adminAllowance,
  resultStepsMaxOf,
  tokenAllowance,
  whyRefused,
} from "../../core/sql/allowance.ts";
import { compile } from "../../core/sql/compile.ts";
import { stepsOf } from "../../core/sql/cost.ts";
import { medians, textColumns, textCondition } from "./sql.ts";
import { type Host, stream } from "./tenant.ts";
import type { Visitor } from "./visitor.ts";

export interface Neighbour {
  name: string;
  /** The size of the tenant's fleet. */
  sources: number;
  /** How many of the tenant's windows it runs for, if it needs more than the default. */
  windows?: number;
  /** Untimed, between the two phases. */
  prepare?(host: Host): Promise<void>;
  /** Runs beside the tenant from the start of the second phase. Its subscriptions stay open until the end. */
  visit(visitor: Visitor): Promise<void>;
}

const minute = 60_000;
const sourceCharacters = "s999".length;
const upTo = (count: number) => Array.from({ length: count }, (_, index) => index);
const bySource = (window: string, where = "") =>
  `SELECT source, COUNT(*) AS n, AVG(v) AS mean FROM ${stream} ${where} GROUP BY source WINDOW ${window}`;
const post = (host: Host, readings: object[]) =>
  host.call("POST", `/v1/streams/${stream}/readings`, JSON.stringify(readings));
const put = (host: Host, sql: string) => host.call("PUT", "/v1/queries/costly", JSON.stringify({ sql }));

/** The largest size at which the SQL is admitted and, if `rows` is given, can produce a result with that many rows. */
function greatest(sqlOf: (size: number) => string, allowance: Allowance, rows = 0): number {
  for (let size = 1; ; size++) {
    const compiled = compile(sqlOf(size + 1));
    if (!compiled.ok || whyRefused(compiled.value.cost, allowance)) return size;
    if (rows * stepsOf(compiled.value.cost.row, sourceCharacters) > resultStepsMaxOf(allowance, rows)) return size;
  }
}

const textOf = (window: string, columns: number, seed = 0) =>
  textColumns(stream, window, { doublings: 2, columns, seed });
const filterOf = (tests: number, seed = 0) => `SELECT * FROM ${stream} WHERE ${textCondition(tests, { seed })}`;
/** Never true, served by no index, and just within what a filter may cost for free. */
const plainest = (seed: number) => `UPPER(source) = '${seed}' OR v = 0.5`;
const most = {
  columns: greatest((size) => textOf("1s", size), tokenAllowance),
  medians: greatest((size) => medians(stream, "1s", size), tokenAllowance),
  tests: greatest(filterOf, tokenAllowance),
  runningColumns: greatest((size) => textOf("1s", size), tokenAllowance, 1000),
  adminColumns: greatest((size) => textOf("1s", size), adminAllowance, 1000),
  adminMedians: greatest((size) => medians(stream, "1s", size), adminAllowance),
};

export const neighbours: Neighbour[] = [
  {
    name: "60 kB of text under 100 columns",
    sources: 1000,
    visit: (visitor) => visitor.ask("read", [{ sql: textColumns(stream, "5s") }]),
  },
  {
    name: "a costly where",
    sources: 1000,
    visit: (visitor) => visitor.ask("queries", [{ query: "plain", where: textCondition(30, { copies: 100 }) }]),
  },
  {
    name: "4 × 250 medians",
    sources: 1000,
    visit: (visitor) =>
      visitor.ask(
        "read",
        upTo(4).map((seed) => ({ sql: medians(stream, "5s", 250, seed) })),
      ),
  },
  {
    name: "60 medians, same fold",
    sources: 3000,
    visit: (visitor) => visitor.ask("read", [{ sql: medians(stream, "5s", 60) }]),
  },
  {
    name: "5m EVERY 10s, a slow sensor",
    sources: 6000,
    async prepare(host) {
      await put(host, bySource("5m EVERY 10s"));
      await fill(host, 6000, 8 * minute, 10_000);
    },
    async visit(visitor) {
      await visitor.ask("admin", [{ query: "costly" }]);
      for (; !visitor.left; await sleep(1000))
        await post(visitor.host, [{ source: "slow", time: Date.now() - 3 * minute, v: 1 }]);
    },
  },
  {
    name: "1d EVERY 1m, a straggler",
    sources: 1000,
    prepare: async (host) => void (await put(host, bySource("1d EVERY 1m"))),
    async visit(visitor) {
      await visitor.ask("admin", [{ query: "costly" }]);
      await post(visitor.host, [{ source: "slow", time: Date.now() - 1439 * minute, v: 1 }]);
    },
  },
  {
    name: "24h EVERY 1m, a full day",
    sources: 1300,
    windows: 12,
    async prepare(host) {
      await put(host, bySource("24h EVERY 1m"));
      await fill(host, 1300, 1440 * minute, minute);
    },
    visit: (visitor) => visitor.ask("admin", [{ query: "costly" }]),
  },
  ...[most.columns, most.runningColumns].map((columns) => ({
    name: `a token's most: ${limits.queriesPerTokenMax} × ${columns} text columns`,
    sources: 1000,
    visit: (visitor: Visitor) =>
      visitor.ask(
        "read",
        upTo(limits.queriesPerTokenMax).map((seed) => ({ sql: textOf("1s", columns, seed) })),
      ),
  })),
  {
    name: `a token's most: ${limits.queriesPerTokenMax} × ${most.medians} medians`,
    sources: 1000,
    visit: (visitor) =>
      visitor.ask(
        "read",
        upTo(limits.queriesPerTokenMax).map((seed) => ({ sql: medians(stream, "1s", most.medians, seed) })),
      ),
  },
  {
    name: `a token's most: ${limits.filtersPerTokenMax} filters`,
    sources: 1000,
    visit: (visitor) =>
      visitor.ask("read", [
        { sql: filterOf(most.tests) },
        ...upTo(limits.filtersPerTokenMax - 1).map((seed) => ({
          sql: `SELECT * FROM ${stream} WHERE ${plainest(seed)}`,
        })),
      ]),
  },
  {
    name: `a token's most: ${limits.filtersPerTokenMax} wheres`,
    sources: 1000,
    visit: (visitor) =>
      visitor.ask(
        "queries",
        upTo(limits.filtersPerTokenMax).map((seed) => ({ query: "plain", where: textCondition(most.tests, { seed }) })),
      ),
  },
  {
    name: `the admin's most: ${most.adminColumns} text columns`,
    sources: 1000,
    visit: (visitor) => visitor.ask("admin", [{ sql: textOf("10s", most.adminColumns) }]),
  },
  {
    name: `the admin's most: ${most.adminMedians} medians`,
    sources: 1000,
    visit: (visitor) => visitor.ask("admin", [{ sql: medians(stream, "10s", most.adminMedians) }]),
  },
];

/**
 * Sends old readings: one from each source at each step, up to two minutes ago. The tenant's query filters them out.
 */
async function fill(host: Host, sources: number, spanMs: number, stepMs: number): Promise<void> {
  const from = Date.now() - spanMs;
  const times = upTo((spanMs - 2 * minute) / stepMs).map((step) => from + step * stepMs);
  while (times.length > 0) {
    const readingsAt = (time: number) =>
      upTo(sources).map((index) => ({ source: `s${index}`, time, v: index % 100, past: true }));
    await post(host, times.splice(0, 10).flatMap(readingsAt));
  }
}
