import { deepStrictEqual, ok, strictEqual } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { parseDuration } from "../core/protocol/time.ts";
import { bodyMaker } from "./harness/bodies.ts";
import { compare } from "./harness/rounds.ts";
import { feederOver, startServer, type Target } from "./harness/targets.ts";

const queryCount = 100;
const window = process.env.BENCH_WINDOW ?? "5s";
const windowMs = parseDuration(window)!;
/** One window ends in each round, as under a steady load. */
const roundMs = windowMs;
const wait = "1s";
/**
 * The offset into a window at which a round starts: after the previous window has closed, and late enough for this one
 * to close early in the round.
 */
const startMs = Math.max(parseDuration(wait)! + 1000, windowMs - 1000);
const sql = `SELECT source, COUNT(*) AS n, AVG(temperature) AS mean FROM motes GROUP BY source WINDOW ${window}`;

type Row = { source: string; n: number; mean: number };
type Result = { start: string; rows: Row[] };

/**
 * Returns the clause that makes a query differ, and its effect on the rows of the first query, which has no such
 * clause.
 */
function variant(index: number): { clause: string; apply(rows: Row[]): Row[] } {
  const step = Math.ceil(index / 3);
  const least = (2100 + 10 * step) / 100;
  if (index === 0) return { clause: "", apply: (rows) => rows };
  if (index % 3 === 0) return { clause: `LIMIT ${step}`, apply: (rows) => rows.slice(0, step) };
  if (index % 3 === 1)
    return { clause: `HAVING mean > ${least}`, apply: (rows) => rows.filter(({ mean }) => mean > least) };
  return {
    clause: `ORDER BY mean DESC LIMIT ${step}`,
    apply: (rows) => rows.toSorted((left, right) => right.mean - left.mean).slice(0, step),
  };
}

/** One leaf, as in the other ingestion benchmarks. */
async function startWith(count: number): Promise<Target> {
  const server = await startServer({});
  const { call, stop } = server;
  const variants = Array.from({ length: count }, (_, index) => variant(index));
  await call("PUT", "/v1/streams/motes", JSON.stringify({ cellCapacity: 1_000_000_000, wait }));
  for (const [index, { clause }] of variants.entries())
    await call("PUT", `/v1/queries/q${index}`, JSON.stringify({ sql: `${sql} ${clause}` }));
  const resultsOf = async (index: number): Promise<Result[]> =>
    JSON.parse(await call("GET", `/v1/queries/q${index}/results`)).results.map(({ start, rows }: Result) => ({
      start,
      rows,
    }));

  const { sent, ...feeding } = feederOver(server);
  return {
    ...feeding,
    // Without this wait, this server would close its last window during the other server's round.
    rest: () => sleep(windowMs - (Date.now() % windowMs) + startMs),
    async finish() {
      try {
        ok((await resultsOf(count - 1)).length > 0, "No window closed during the run.");
        await call("PUT", "/v1/streams/motes", JSON.stringify({ clock: "manual" }));
        await call("POST", "/v1/streams/motes/seal", JSON.stringify({ through: Date.now() + 2 * windowMs }));
        const whole = await resultsOf(0);
        strictEqual(
          whole.flatMap(({ rows }) => rows).reduce((total, { n }) => total + n, 0),
          sent(),
        );
        for (const [index, { apply }] of variants.entries()) {
          deepStrictEqual(
            await resultsOf(index),
            whole.map(({ start, rows }) => ({ start, rows: apply(rows) })),
          );
        }
      } finally {
        await stop();
      }
    },
  };
}

export function compareSharing(): Promise<void> {
  return compare({
    title: `CSV under queries that differ only in HAVING, ORDER BY or LIMIT: WINDOW ${window}, wait ${wait}`,
    own: { label: `${queryCount} queries`, start: () => startWith(queryCount) },
    rivals: [{ label: "1 query", start: () => startWith(1) }],
    makeBody: bodyMaker("CSV"),
    roundMs,
  });
}
