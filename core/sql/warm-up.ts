import { checkDurations, checkJoins } from "./admission.ts";
import { type Compiled, compile, compileDerived, compileRowFilter } from "./compile.ts";
import { checkFence } from "./fence.ts";
import { shapeOf } from "./plan/derived/shape.ts";

/** Between them, these use every kind of token, and the rules of the grammar that most SQL needs. */
const aggregateSql = `SELECT site, "a b".c AS k, AVG(t * 1.8 + 32) mean, COUNT(*) FILTER (WHERE t > -1) AS n, COUNT(DISTINCT u) AS d
  FROM s WHERE NOT (site LIKE 'a%' OR u IN (1, 2) OR u IS NULL) AND time >= '2026-01-01' AND t BETWEEN 0 AND 9
  GROUP BY site, k WINDOW 5m EVERY 10s HAVING n <> 0 ORDER BY mean DESC NULLS FIRST LIMIT 10;`;
const filterSql = "SELECT *, CASE WHEN ok THEN ROUND(t) ELSE CAST(u AS DOUBLE) END AS v FROM s WHERE t > 30";
const bucketSql = `SELECT time_bucket('5 minutes', time) AS b, MAX(t::double) || '' FROM s
  WHERE site ~ '^a' AND time > DATE '2026-01-01' - INTERVAL '1 hour' AND EXTRACT(hour FROM time) > 6 GROUP BY ALL`;
const derivedSql = "SELECT a.* FROM q a JOIN q b USING (site) WHERE a.n > b.n UNION ALL SELECT * FROM q";

/**
 * Builds the grammar and runs the compiler, so that V8 compiles their functions and regular expressions. A Worker calls
 * this as it loads: start-up has its own CPU limit, and a request's limit is too small for this work.
 */
export function warmUpSql(): void {
  // V8 compiles a regular expression anew on its second use, and again for text beyond Latin-1.
  for (const comment of ["", "", " -- €", " -- €"]) {
    const plan = required(compile(aggregateSql + comment));
    if (plan.kind !== "aggregate") throw new Error("The warm-up query has no window.");
    plan.warnings(new Map([["t", ["number"]]]));
    required(compile(filterSql + comment));
    required(compile(bucketSql + comment));
    required(compileDerived(derivedSql + comment, new Map([["q", shapeOf(plan)]])));
    required(checkDurations(aggregateSql));
    required(checkJoins(derivedSql, new Map([["q", plan]])));
    required(compileRowFilter("mean > 1", plan));
    required(checkFence("site = 'a'"));
  }
}

function required<Value>(compiled: Compiled<Value>): Value {
  if (!compiled.ok) throw new Error(`The warm-up SQL does not compile: ${compiled.message}`);
  return compiled.value;
}
