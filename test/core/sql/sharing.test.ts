import { expect, test } from "vitest";
import { querySetOf } from "../../../core/folds/query-set.ts";
import { panesOf, run, shipped } from "./engine.ts";

const spellings = [
  "SELECT site, AVG(t) AS mean, COUNT(*) AS n FROM s WHERE ABS(t) > 1 GROUP BY site WINDOW 1m",
  "select site,avg(t) as mean,count(*) as n from s where abs(t)>1 group by site window 1m",
  "Select site ,\n\tAvg( t ) mean , Count( * ) n From s Where ( Abs( t ) > 1 ) Group  By site Window 1M",
  "SELECT site, aVg(t) AS mean, cOUNT(*) AS n /* all */ FROM s WINDOW 60s WHERE ABS (t) > 1 GROUP BY 1",
];
const endings = [
  (index) => `HAVING mean > ${index / 10}`,
  (index) => `having avg(t) < ${index} and count(*) > 1`,
  (index) => `ORDER BY mean + ${index} DESC`,
  (index) => `order by Count(*), SUM(t) desc limit ${index}`,
  (index) => `HAVING n < ${index} ORDER BY site DESC LIMIT ${1 + (index % 3)}`,
];

const setOf = (texts) =>
  querySetOf({
    foldsVersion: 1,
    settings: {},
    feeds: {},
    queries: texts.map((sql, since) => ({ id: `q${since}`, sql, since })),
  });

test("100 queries that differ in spelling, HAVING, ORDER BY or LIMIT are one fold, with each aggregate once", () => {
  const texts = Array.from({ length: 100 }, (_, index) => `${spellings[index % 4]} ${endings[index % 5](index)}`);
  expect(new Set(texts).size).toBe(100);
  const [fold, ...others] = setOf(texts).folds.values();
  expect([fold.queries.length, others]).toEqual([100, []]);

  const readings = Array.from({ length: 20 }, (_, t) => ({ site: `site ${t % 7}`, t }));
  const plans = fold.queries.map(({ plan }) => plan);
  const partial = shipped(panesOf(plans, readings).get(0));
  expect(JSON.parse(partial.encode()).aggregates.map(([key]) => key)).toEqual(['sum("t")', 'count("time")']);
  for (const { sql, plan } of fold.queries) expect(plan.finish(partial).rows, sql).toEqual(run(sql, readings));
});

test("spellings of one query have one canonical form, by which subscribers share it", () => {
  expect(new Set(setOf(spellings).queries.map(({ plan }) => plan.canonical)).size).toBe(1);
});

test("another WHERE is another fold", () => {
  expect(setOf([spellings[0], spellings[0].replace("> 1", "> 2")]).folds.size).toBe(2);
});
