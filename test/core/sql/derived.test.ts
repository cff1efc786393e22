import { describe, expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { compileDerived, compileRowFilter, inputsOf } from "../../../core/sql/compile.ts";
import { hasAllKeys, shapeOf } from "../../../core/sql/plan/derived/shape.ts";
import { planOf, run, spanOf } from "./engine.ts";
import { testMistakes } from "./mistakes.ts";

const shapes = new Map(
  Object.entries({
    traffic: "SELECT city, COUNT(*) AS cars FROM s GROUP BY city WINDOW 1m",
    air: "SELECT city, AVG(x), MAX(pm) AS pm FROM s GROUP BY city WINDOW 1m",
    servers: "SELECT source, RATE(n) AS rate, TOP_K(n, 1) AS top, MAX(time) AS seen FROM s GROUP BY source WINDOW 1m",
    "2nd.floor-a": 'SELECT gps.lat, MIN(t) AS t, MAX(t) AS T, COUNT(*) AS "__proto__" FROM s GROUP BY 1 WINDOW 1m',
    words: "SELECT join, on, MIN(a) union, MAX(a) all, LAST(a) AS time FROM s GROUP BY join, on WINDOW 1m",
    keyless: "SELECT COUNT(*) AS n FROM s GROUP BY city WINDOW 1m",
    total: "SELECT COUNT(*) AS n FROM s WINDOW 1m",
    hourly: "SELECT city FROM s GROUP BY city WINDOW 1h",
    hopping: "SELECT city FROM s GROUP BY city WINDOW 1m EVERY 10s",
  }).map(([name, sql]) => [name, shapeOf(planOf(sql))]),
);

const tables = {
  traffic: [
    { city: "rome", cars: 9 },
    { city: "oslo", cars: 2 },
    { city: null, cars: 4 },
    { city: 7, cars: 4 },
  ],
  air: [
    { city: "oslo", "AVG(x)": 1, pm: 10 },
    { city: null, "AVG(x)": 2, pm: 20 },
    { city: "rome", "AVG(x)": 3, pm: 30 },
  ],
  servers: [
    { source: "7", rate: 5, top: [{ value: 1 }], seen: 0 },
    { source: "8", rate: 5, top: null },
  ],
  "2nd.floor-a": [JSON.parse('{"gps.lat": 60, "t": 1, "T": 2, "__proto__": 3}')],
  words: [{ join: 5, on: 2, union: 3, all: 4, time: null }],
  total: [],
};

const derived = (sql) => planOf(sql, shapes);
const finish = (plan, starts = [60_000], groupsMax = 100) =>
  plan.finish(
    starts.map((start) => spanOf(plan, start, (name) => tables[name])),
    groupsMax,
  );
const rowsOf = (sql) => finish(derived(sql)).rows;
const valuesOf = (sql) => rowsOf(sql).map(Object.values);

test("inputs are listed in order, with repeats and places", () => {
  expect(inputsOf('SELECT * FROM a x JOIN 2nd.b-c USING (k)\nUNION ALL SELECT * FROM "a"').value).toEqual([
    { name: "a", line: 1, column: 15 },
    { name: "2nd.b-c", line: 1, column: 24 },
    { name: "a", line: 2, column: 25 },
  ]);
});

describe("rows", () => {
  test("a filter keeps its input's order, and ties in ORDER BY go by key", () => {
    expect(valuesOf("SELECT city FROM traffic WHERE cars > 2")).toEqual([["rome"], [null], [7]]);
    expect(valuesOf("SELECT city FROM traffic ORDER BY cars DESC LIMIT 2")).toEqual([["rome"], [7]]);
  });

  test("an aggregate of no rows is one row, unless it groups", () => {
    expect(rowsOf("SELECT COUNT(*) AS c, SUM(n) AS s FROM total")).toEqual([{ c: 0, s: null }]);
    expect(rowsOf("SELECT n FROM total GROUP BY n")).toEqual([]);
  });

  test("a star gives a USING column once, and NULL joins nothing", () => {
    expect(JSON.stringify(rowsOf("SELECT * FROM traffic JOIN air USING (city)"))).toBe(
      '[{"city":"oslo","cars":2,"AVG(x)":1,"pm":10},{"city":"rome","cars":9,"AVG(x)":3,"pm":30}]',
    );
    expect(derived("SELECT 1 AS one, a.*, t.cars FROM traffic t JOIN air a USING (city)").columns).toEqual([
      "one",
      "city",
      "AVG(x)",
      "pm",
      "cars",
    ]);
  });

  test("a source joins a number as text, and a time joins ISO text", () => {
    expect(valuesOf("SELECT source, city FROM servers JOIN traffic ON source = city")).toEqual([["7", 7]]);
    const plan = derived("SELECT source FROM servers JOIN traffic ON seen = city");
    const rows = { ...tables, traffic: [{ city: "1970-01-01" }] };
    expect(plan.finish([spanOf(plan, 0, (name) => rows[name])], 9).rows).toEqual([{ source: "7" }]);
  });

  test("a union names its columns by the first SELECT, and orders the whole", () => {
    const sql = "SELECT city, cars FROM traffic UNION ALL SELECT city, pm FROM air ORDER BY -cars LIMIT 4";
    expect(rowsOf(sql).map(({ cars }) => cars)).toEqual([30, 20, 10, 9]);
  });

  test("a roll-up times rows at their window's start, and takes their source from a column", () => {
    const plan = derived("SELECT RATE(time) AS r, MIN(time) AS t, TOP_K(rate, 1) AS top FROM servers WINDOW 1h");
    expect(finish(plan, [120_000, 60_000])).toEqual({
      rows: [{ r: 2000, t: 60_000, top: [{ value: 5, source: "7", time: "1970-01-01T00:01:00.000Z" }] }],
      readingCount: 4,
    });
    expect(plan.uses).toEqual(new Map([["servers", ["rate", "source"]]]));
  });

  test("a column called time hides the window's start, but not from COUNT(*)", () => {
    expect(valuesOf("SELECT COUNT(*), COUNT(time) FROM words")).toEqual([[1, 0]]);
  });

  test("lists pass through and are NULL to operators, as is a column that a row lacks", () => {
    expect(valuesOf("SELECT top, top + 1, CONCAT(top), seen FROM servers")).toEqual([
      [[{ value: 1 }], null, "", 0],
      [null, null, "", null],
    ]);
    expect(valuesOf("SELECT top, COUNT(*), MAX(top) FROM servers GROUP BY top")).toEqual([[null, 2, null]]);
  });

  test("groups past the limit join `other`", () => {
    const { rows, other } = finish(derived("SELECT city, SUM(cars) AS n FROM traffic GROUP BY city"), [0], 1);
    expect({ rows, other }).toEqual({ rows: [{ city: 7, n: 4 }], other: { city: null, n: 15 } });
  });

  test("an aggregate is done with each span before it asks for the next", () => {
    function* spans() {
      const row = { n: 0 };
      for (let start = 0; start < 20_000; start++) yield { start, branches: [[[Object.assign(row, { n: start })]]] };
    }
    const { rows, readingCount } = derived("SELECT SUM(n) AS n FROM total WINDOW 1h").finish(spans(), 1);
    expect([rows, readingCount]).toEqual([[{ n: 199_990_000 }], 20_000]);
  });
});

describe("names", () => {
  test("may hold dots, be quoted, and differ in case", () => {
    const sql = `SELECT "2nd.floor-a".gps.lat, "2ND.floor-a".T, t, A."avg(x)", __proto__
      FROM air a CROSS JOIN 2nd.floor-a WHERE a.City = 'oslo'`;
    expect(JSON.stringify(rowsOf(sql))).toBe('[{"gps.lat":60,"T":2,"t":1,"avg(x)":1,"__proto__":3}]');
  });

  test("may be the words of a join", () => {
    const sql =
      "SELECT join-1 cross, union using FROM words JOIN words AS join USING (join, on, union) WHERE join-1 = 4";
    expect(rowsOf(sql)).toEqual([{ cross: 4, using: 3 }]);
    expect(run("SELECT join-1 on, all FROM join WHERE union AND join-1 = 1", [{ join: 2, union: true }])).toMatchObject(
      [{ on: 1, all: null }],
    );
  });

  test("mean a column in GROUP BY, and an output in HAVING and ORDER BY", () => {
    expect(valuesOf("SELECT cars > 3 AS cars, COUNT(*) FROM traffic GROUP BY cars")).toHaveLength(3);
    const sql = "SELECT cars > 3 AS busy, SUM(cars) AS cars FROM traffic GROUP BY busy HAVING cars > 10 ORDER BY cars";
    expect(rowsOf(sql)).toEqual([{ busy: true, cars: 17 }]);
  });

  test("make no difference to the canonical form, unless they name outputs", () => {
    const { canonical } = derived("SELECT t.city FROM traffic t JOIN air a USING (city) WHERE pm > 1");
    expect(derived("select city from traffic join air using (CITY) where (air.PM>1)").canonical).toBe(canonical);
    expect(derived("SELECT city FROM traffic JOIN air USING (city) WHERE cars > 1").canonical).not.toBe(canonical);
  });

  test("of outputs serve a condition on the results", () => {
    const plan = derived("SELECT t.city, COUNT(*) FROM traffic t GROUP BY 1");
    const { value: passes } = compileRowFilter("CITY = 'oslo' AND count(*) = 1", plan);
    expect(finish(plan).rows.filter(passes)).toEqual([{ city: "oslo", "COUNT(*)": 1 }]);
    expect(compileRowFilter("cars > 1", plan).code).toBe("sql_unknown_column");
  });
});

test("conditions become transitive equalities and filters of single terms", () => {
  const [{ terms, equalities }] = derived(`SELECT 1 FROM traffic t JOIN air a ON a.city = t.city AND (pm > 1 or pm < 0)
    CROSS JOIN servers s WHERE (s.source = a.city AND PM<>5) AND cars < rate AND cars < time`).branches;
  const columns = ["city", "city", "source"].map((column, term) => ({ term, column }));
  // Two cities may be 7 and "07", which are equal but not as text.
  expect(equalities).toEqual([{ columns, asText: false }]);
  expect(terms.map(({ filter }) => filter?.text)).toEqual([undefined, "(pm > 1 or pm < 0) AND PM<>5", undefined]);
  const [alone] = derived("SELECT * FROM air WHERE pm != 5 AND (air.pm > 1 OR pm < 0)").branches[0].terms;
  expect(alone.filter.canonical).toBe(terms[1].filter.canonical);
});

test.each([
  ["SELECT city AS c, c AS d, 'x' AS e FROM s GROUP BY CITY, 3 WINDOW 1m", ["c", "d", "e"], true],
  ["SELECT a, b + 1 FROM s GROUP BY a, b WINDOW 1m", ["a"], false],
  ["SELECT city AS place, cars FROM traffic", ["place"], true],
  ["SELECT UPPER(city), cars FROM traffic", [], false],
  ["SELECT * FROM keyless", [], false],
  ["SELECT COUNT(*) FROM keyless", [], true],
  ["SELECT a.city, cars FROM traffic JOIN air a USING (city)", ["city"], true],
  ["SELECT t.city, pm FROM traffic t JOIN air ON cars = pm", ["city", "pm"], false],
  ["SELECT 't' AS kind, city, cars FROM traffic UNION ALL SELECT 'n', NULL, n FROM total", ["kind", "city"], true],
  ["SELECT city FROM traffic UNION ALL SELECT n FROM total", [], false],
])("the keys of %s", (sql, keys, complete) => {
  const plan = sql.includes("FROM s ") ? planOf(sql) : derived(sql);
  expect([shapeOf(plan).keys, hasAllKeys(plan)]).toEqual([keys, complete]);
});

const crossed = Array.from({ length: limits.joinInputsMax - 1 }, (_, index) => `CROSS JOIN total t${index}`).join(" ");
const branches = new Array(limits.unionBranchesMax).fill("SELECT n FROM total").join(" UNION ALL ");

testMistakes(
  {
    sql_syntax: [
      ["SELECT * FROM traffic JOIN air▸", "Expected USING or ON"],
      ["SELECT * FROM traffic JOIN air USING ▸city", 'Expected "("'],
      ["SELECT * FROM traffic CROSS JOIN air ▸ON TRUE", 'Unexpected "ON"'],
      ["SELECT * FROM traffic WHERE cars > 1 ▸JOIN air USING (city)", 'Unexpected "JOIN"'],
    ],
    sql_unknown_column: [
      ["SELECT city,\n  ▸cras FROM traffic", 'no column "cras" in traffic. Did you mean cars?'],
      ["SELECT ▸t.citty FROM traffic t", "Did you mean t.city?"],
      ["SELECT ▸traffic.city FROM traffic t", "The columns are: city, cars."],
      ["SELECT ▸source FROM traffic", 'no column "source"'],
      ["SELECT ▸trafic.* FROM traffic", "Did you mean traffic?"],
      ["SELECT 1 FROM traffic JOIN air USING (▸cars)", 'no column "cars" in air'],
      ["SELECT 1 FROM traffic JOIN air USING (▸pm)", "before this JOIN"],
      ["SELECT 1 FROM traffic JOIN air ON ▸n = 1 CROSS JOIN total", 'no column "n"'],
      ["SELECT cars AS c FROM traffic WHERE ▸c > 1", 'no column "c"'],
      ["SELECT cars AS c, ▸c + 1 AS d FROM traffic GROUP BY cars, d", 'no column "c"'],
      ["SELECT city FROM traffic UNION ALL SELECT city FROM air ORDER BY ▸pm", 'no column "pm"'],
    ],
    sql_invalid: [
      ["SELECT * FROM ▸trafic", "Did you mean traffic?"],
      ["SELECT ▸city FROM traffic t CROSS JOIN air a", "could be t.city or a.city"],
      ["SELECT ▸* FROM traffic t JOIN air a ON t.city = a.city", 'second column called "city"'],
      ["SELECT t.city, ▸a.city FROM traffic t CROSS JOIN air a", 'Two columns are called "city"'],
      ["SELECT 1 FROM air JOIN ▸air USING (city)", "its own alias"],
      ["SELECT 1 FROM air JOIN ▸hourly USING (city)", "air has WINDOW 1m and hourly has WINDOW 1h"],
      ["SELECT city FROM air UNION ALL SELECT city FROM ▸hopping", "equal windows"],
      ["SELECT city FROM air UNION ALL SELECT ▸* FROM traffic", "the first has 1, and this one 2"],
      ["SELECT city FROM air ▸LIMIT 1 UNION ALL SELECT city FROM air", "after the last SELECT"],
      ["SELECT 1 FROM air WINDOW 1h ▸UNION ALL SELECT 1 FROM air", "the same WINDOW"],
      ["SELECT COUNT(*) FROM hopping WINDOW ▸1h", "overlap"],
      ["SELECT COUNT(*) FROM hourly WINDOW ▸5m", "shorter than its input's"],
      ["SELECT ▸* FROM air WINDOW 1h", "cannot select *"],
      ["SELECT ▸a.pm FROM air a WINDOW 1h", '"a.pm" has no one value'],
      ["SELECT ▸city, COUNT(*) FROM air", "Add it to GROUP BY"],
      ["SELECT 1 FROM air JOIN total ON ▸MAX(n) > 1", "in ON"],
      ["SELECT * FROM servers ORDER BY ▸top", "a list"],
      ["SELECT * FROM servers WHERE seen > ▸'noon'", "not a time"],
    ],
    sql_unsupported: [
      ["SELECT * FROM traffic ▸right JOIN air USING (city)", "RIGHT JOIN is not supported"],
      ["SELECT * FROM traffic ▸NATURAL JOIN air", "NATURAL JOIN"],
      ["SELECT * FROM traffic t▸, air", "CROSS JOIN"],
      ["SELECT city FROM traffic ▸UNION SELECT city FROM air", "Use UNION ALL"],
      ["SELECT city FROM traffic ▸EXCEPT SELECT city FROM air", "EXCEPT is not supported"],
      ["SELECT * FROM traffic JOIN (▸SELECT * FROM air) USING (city)", "Subqueries"],
      ["SELECT * FROM traffic WHERE city IN (▸SELECT city FROM air)", "Subqueries"],
    ],
    sql_limit: [
      [`SELECT 1 FROM total ${crossed} CROSS JOIN ▸air`, `at most ${limits.joinInputsMax} inputs`],
      [`${branches} ▸UNION ALL SELECT n FROM total`, `at most ${limits.unionBranchesMax} SELECTs`],
      ["SELECT COUNT(*) FROM air WINDOW ▸7d", "Roll up in two steps"],
    ],
  },
  (sql) => compileDerived(sql, shapes),
);
