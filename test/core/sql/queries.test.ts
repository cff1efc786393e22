import { describe, expect, test } from "vitest";
import { compileRowFilter } from "../../../core/sql/compile.ts";
import { planOf, run } from "./engine.ts";

const epoch = "1970-01-01T00:00:00.000Z";

describe("names", () => {
  test.each(["air-1", "2nd.floor", "5m", "Air", "_", "select", "a--b"])("a stream may be called %s", (name) => {
    expect(planOf(`SELECT * FROM ${name} WHERE a = 1`).from).toBe(name);
    expect(planOf(`SELECT *\n  from /* the */ "${name}";`)).toMatchObject({ from: name, fromLine: 2, fromColumn: 18 });
  });

  const words =
    "count min first last end value window rate filter every limit order group in desc like cast join größe a.0.b";
  test.each(words.split(" "))("a field called %s needs no quotes", (name) => {
    const sql = `SELECT ${name}, SUM(CASE WHEN ${name} > 0 THEN ${name} END) FILTER (WHERE ${name} IN (2)) AS total
      FROM s WHERE ${name} IS NOT NULL GROUP BY ${name} WINDOW 1m HAVING ${name} > 1 ORDER BY ${name} DESC LIMIT 1`;
    expect(run(sql, [{ [name]: 1 }, { [name]: 2 }])).toEqual([{ [name]: 2, total: 2 }]);
  });

  test("a column with no alias is called by its own text", () => {
    const { columns } = planOf(
      'SELECT "my site", avg( t ) , SOURCE, 1 AS from, 2 two FROM s GROUP BY 1, source WINDOW 1m',
    );
    expect(columns).toEqual(["my site", "avg( t )", "SOURCE", "from", "two"]);
  });

  test.each(["__proto__", "constructor", "<img src=x>", "=1+1"])("%s is ordinary text", (name) => {
    const reading = { source: name, [name]: name };
    const [raw] = run("SELECT * FROM s", [reading]);
    expect(JSON.stringify(structuredClone(raw))).toBe(`{"source":"${name}","time":"${epoch}","${name}":"${name}"}`);

    const sql = `SELECT "${name}", source FROM s GROUP BY 1, 2 WINDOW 1m`;
    const rows = run(sql, [reading, {}]);
    expect(JSON.stringify(rows)).toBe(`[{"${name}":"${name}","source":"${name}"},{"${name}":null,"source":"s"}]`);
    expect(Object.getPrototypeOf(rows[0])).toBe(Object.prototype);
    expect([...rows, {}].map(compileRowFilter(`"${name}" IS NULL`, planOf(sql)).value)).toEqual([false, true, true]);
  });
});

describe("raw readings", () => {
  const readings = [{ source: "a", t: 10, h: 1 }];

  test("always carry source and time", () => {
    expect(run("SELECT t * 2 AS u, Time, x FROM s", readings)).toEqual([{ source: "a", time: epoch, u: 20, x: null }]);
  });

  test("may add columns to all the fields", () => {
    expect(run("SELECT *, t + 1 AS t FROM s", readings)).toEqual([{ source: "a", time: epoch, t: 11, h: 1 }]);
  });
});

describe("windows", () => {
  const readings = [1.2, 1.4, 3].map((t, time) => ({ t, time, site: "oslo" }));
  const rowsOf = (select, rest) => run(`SELECT ${select} FROM s WINDOW 1m ${rest}`, readings).map(Object.values);

  test("the pane is the longest span that divides the window and its step", () => {
    const { window } = planOf("SELECT COUNT(*) FROM s WINDOW 1h30m EVERY 1H");
    expect(window).toEqual({ lengthMs: 5_400_000, everyMs: 3_600_000, paneMs: 1_800_000 });
  });

  test("one with no readings has counts of 0 and NULL otherwise, and no groups", () => {
    const finish = (sql) => planOf(`SELECT ${sql} WINDOW 1m`).finish(undefined);
    expect(finish("COUNT(*) a, COUNT(DISTINCT t) b, SUM(t) c, TOP_K(t, 2) d FROM s")).toEqual({
      rows: [{ a: 0, b: 0, c: null, d: null }],
      readingCount: 0,
    });
    expect(finish("COUNT(*) FROM s GROUP BY source").rows).toEqual([]);
    expect(finish("COUNT(*) n FROM s HAVING n > 0").rows).toEqual([]);
  });

  test("a top five holds five numbers when half the sources lack the field", () => {
    const fleet = Array.from({ length: 12 }, (_, index) => ({ source: `s${index}`, P1: index % 2 ? index : null }));
    const rows = run("SELECT source, AVG(P1) AS pm FROM s GROUP BY source WINDOW 1h ORDER BY pm DESC LIMIT 5", fleet);
    expect(rows.map(({ pm }) => pm)).toEqual([11, 9, 7, 5, 3]);
  });

  test("GROUP BY means an alias, unless the query shows that the name is a field", () => {
    expect(rowsOf("FLOOR(t) AS band", "GROUP BY band").flat()).toEqual([1, 3]);
    expect(rowsOf("FLOOR(t) AS t", "GROUP BY t").flat()).toEqual([1, 1, 3]);
    expect(rowsOf("COUNT(*) AS site", "GROUP BY site").flat()).toEqual([3]);
  });

  test("an output may build on keys and on earlier outputs", () => {
    expect(rowsOf("UPPER(Site), MAX(t) hi, MIN(t) lo, hi - lo", "GROUP BY site")).toEqual([["OSLO", 3, 1.2, 1.8]]);
    expect(rowsOf("time + 1 + COUNT(*)", "GROUP BY time + 1").flat()).toEqual([2, 3, 4]);
  });

  test("HAVING and ORDER BY may use aggregates that are not selected, and times", () => {
    const rest = "GROUP BY t HAVING MAX(time) > '1970-01-01' ORDER BY SUM(t) DESC, 1";
    expect(rowsOf("t", rest).flat()).toEqual([3, 1.4]);
  });
});

test("the canonical form ignores spelling and nothing else", () => {
  const sql = "SELECT k, AVG(t) AS m FROM s WHERE t > 1 GROUP BY k WINDOW 1m HAVING m > 2 ORDER BY m DESC LIMIT 3";
  const respelled = `select k,avg(t)m from "s" -- note
    where (t>1.0) group by 1 having m>2 order by 2 desc limit 3 window 60s every 1m;`;
  expect(planOf(respelled).canonical).toBe(planOf(sql).canonical);

  const edits = [
    "AVG→MAX",
    "(t)→(T)",
    "k,→k AS j,",
    "FROM s→FROM S",
    "> 1→> 0",
    "1m→2m EVERY 1m",
    "> 2→< 2",
    "DESC→",
    "3→4",
  ];
  const raw = ["* FROM s", "* FROM r", "t FROM s", "*, t FROM s", "t AS u FROM s", "t FROM s WHERE t"];
  const texts = [sql, ...edits.map((edit) => sql.replace(...edit.split("→"))), ...raw.map((rest) => `SELECT ${rest}`)];
  expect(new Set(texts.map((text) => planOf(text).canonical)).size).toBe(texts.length);
});

describe("a condition on result rows", () => {
  const plan = planOf("SELECT source AS id, AVG(t), MAX(time) AS seen FROM s GROUP BY source WINDOW 1m");
  const row = { id: "7", "AVG(t)": 5, seen: 1000 };

  test.each(["ID = 7", "source = '7'", "avg(t) > 4", '"AVG(t)" = 5', "seen > '1970-01-01'"])("may say %s", (where) => {
    expect(compileRowFilter(where, plan).value(row)).toBe(true);
    expect(compileRowFilter(where, plan).value({})).toBe(false);
  });

  test.each([
    ["id = 7 AND site = 1", 12, 'no column "site". Its columns are: id, AVG(t), seen.'],
    ["MIN(t) > 1", 1, "no such MIN column"],
    ["id = 7) OR (TRUE", 7, 'Unexpected ")"'],
    ["", 1, "Expected a value"],
  ])("may not say %j", (where, column, message) => {
    expect(compileRowFilter(where, plan)).toMatchObject({
      ok: false,
      column,
      message: expect.stringContaining(message),
    });
  });
});

describe("warnings", () => {
  const fields = new Map(Object.entries({ t: ["number", "text"], Temp: ["number"], site: ["text"], ok: ["boolean"] }));
  const warningsOf = (sql) => planOf(`SELECT ${sql}`).warnings(fields);

  test("are silent about a sound query", () => {
    const sql = `site, AVG(temp) m, MAX(site), COUNT(t) FILTER (WHERE ok), LAST(NULLIF(t, 'err')) FROM s
      WHERE source IN (7, 'a') AND '2026-01-01' < time AND site LIKE 'o%' GROUP BY site WINDOW 1m HAVING m > 1`;
    expect(warningsOf(sql)).toEqual([]);
    expect(warningsOf("temp + '1' FROM s WHERE temp IN (1, '2') OR '3' < temp")).toEqual([]);
  });

  test("name a field never seen, once", () => {
    expect(warningsOf("tmp FROM s WHERE tmp > 1")).toEqual([
      'No reading has had a field "tmp" yet; it is NULL until one does. Did you mean Temp?',
    ]);
  });

  test.each([
    ["AVG(t) FROM s WINDOW 1m", '"t" has held text, which AVG treats as NULL unless it spells a number.'],
    ["AVG(source) FROM s WINDOW 1m", "which AVG treats as NULL: it needs numbers here."],
    ["* FROM s WHERE site < temp", '"site" has held text, which < treats as NULL unless'],
    ["* FROM s WHERE temp < site", '"site" has held text, which < treats as NULL unless'],
    ["MAX(t) FROM s WINDOW 1m", '"t" has held text, which MAX'],
    ["* FROM s WHERE 5 = site", '"site" has held text, which = treats'],
    ["* FROM s WHERE temp IN (1, 'two')", '"temp" has held numbers, which IN'],
    ["* FROM s WHERE temp", "which WHERE treats as NULL: it needs booleans"],
    ["ok + 1 FROM s", '"ok" has held booleans, which +'],
    ["COUNT(*) n FROM s WINDOW 1m HAVING n > 'three'", "An operand gives"],
  ])("name the mismatch in %s", (sql, warning) => {
    expect(warningsOf(sql)).toEqual([expect.stringContaining(warning)]);
  });
});
