import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { environmentFor, run } from "../support/cli.ts";
import { directoryWith, listen } from "../support/fixtures.ts";
import { eventually, useServer } from "../support/server.ts";

const api = useServer();
const bridgenet = (words, options?) => run(words, { env: environmentFor(api), ...options });
const csv =
  "source,time,v\na,2024-01-31T10:00Z,1\nb,2024-01-31T10:30Z,2\na,2024-01-31T11:00Z,4\nc,2024-01-31T12:00Z,8\n";

test("sql prints a table, CSV or JSON, and points at a mistake", async () => {
  await api.send("asked", csv);
  const [table, asCsv, asJson, wrong] = await Promise.all([
    bridgenet(["sql", "SELECT source, SUM(v) AS v FROM asked GROUP BY source", "--to", "2024-01-31T12:00Z"]),
    bridgenet(["sql", "SELECT SUM(v) AS v FROM asked WINDOW 1h", "--from", "2024-01-31T12:00Z", "--csv"]),
    bridgenet(["sql", "SELECT v FROM asked ORDER BY v DESC LIMIT 1", "--json"]),
    bridgenet(["sql", "SELECT v FORM asked"]),
  ]);
  expect(table).toMatchObject({ code: 0, stdout: "source  v\na       5\nb       2\n", stderr: "" });
  expect(asCsv.stdout).toBe("start,end,v\r\n2024-01-31T12:00:00.000Z,2024-01-31T13:00:00.000Z,8\r\n");
  expect(asJson.values).toEqual([{ source: "c", time: "2024-01-31T12:00:00.000Z", v: 8 }]);
  expect(wrong).toMatchObject({ code: 1, stderr: expect.stringMatching(/^error: line 1, column .*\^\n$/s) });
});

test("readings are listed with a history token, exported, and deleted", async () => {
  await api.send("kept", csv);
  const cwd = directoryWith();
  const [made, exported, dry, empty, twice] = await Promise.all([
    bridgenet(["token", "create", "--history", "kept"]),
    bridgenet(["readings", "export", "kept", "--where", "v > 2 OR vv > 2", "--output", "out.ndjson"], { cwd }),
    bridgenet(["readings", "delete", "kept", "--source", "a", "--dry-run"]),
    bridgenet(["readings", "delete", "kept", "--from", "0", "--source", ""]),
    bridgenet(["readings", "delete", "kept", "--where", "v > 4", "--where", "v > 0"]),
  ]);
  expect([exported.code, readdirSync(cwd)]).toEqual([0, ["out.ndjson"]]);
  expect(exported.stderr).toMatch(/^warning: No reading has had a field "vv"/);
  const lines = readFileSync(join(cwd, "out.ndjson"), "utf8").trim().split("\n");
  expect(lines.map((line) => JSON.parse(line).v)).toEqual([4, 8]);
  expect([dry.stdout, empty.code, twice.code]).toEqual(["Would delete 2 readings.\n", 2, 2]);

  expect((await bridgenet(["readings", "delete", "kept", "--source", "b", "--source", "c"])).stdout).toBe(
    "Deleted 2 readings.\n",
  );
  const listed = await bridgenet(["readings", "kept", "--order", "desc", "--limit", "1", "--token", made.stdout]);
  expect(listed).toMatchObject({ code: 0, stdout: "2024-01-31T11:00:00.000Z  a  v=4\n" });
});

test("a query is backfilled, and an earlier version's results can be read", async () => {
  await api.send("past", csv);
  await bridgenet(["queries", "put", "days", "SELECT SUM(v) AS v FROM past WINDOW 1d", "--backfill", "all"]);
  await eventually(async () => expect(await api.results("days")).toMatchObject([{ rows: [{ v: 15 }] }]));
  await api.ok("PUT", "/v1/queries/days", { sql: "SELECT MAX(v) AS v FROM past WINDOW 1d", backfill: "all" });
  await eventually(async () => expect((await api.ok("GET", "/v1/queries/days")).backfill.done).toBe(true));
  const [first, query, stream] = await Promise.all([
    bridgenet(["queries", "results", "days", "--version", "1", "--json"]),
    bridgenet(["queries", "days"]),
    bridgenet(["streams", "past"]),
  ]);
  expect(first.values).toMatchObject([{ version: 1, rows: [{ v: 15 }] }]);
  expect(query.stdout).toMatch(/^backfill +done/m);
  expect(stream.stdout).toMatch(/^archive +\S/m);
});

describe("from a server in trouble", () => {
  test("a broken export leaves the earlier file, and no other", async () => {
    const server = await listen((_, response) => response.write("source,time\r\n", () => response.socket.end()));
    const cwd = directoryWith({ "out.csv": "earlier" });
    const { code, stderr } = await run(["readings", "export", "s", "--output", "out.csv"], {
      env: environmentFor(server),
      cwd,
    });
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^error: The export broke off/)]);
    expect([readdirSync(cwd), readFileSync(join(cwd, "out.csv"), "utf8")]).toEqual([["out.csv"], "earlier"]);
  });

  test("an incomplete answer is printed, and fails", async () => {
    const answer = { rows: [{ n: 1 }], flags: [], complete: false, scanned: null, warnings: [] };
    const server = await listen((_, response) => response.end(JSON.stringify(answer)));
    expect(await run(["sql", "SELECT COUNT(*) AS n FROM s"], { env: environmentFor(server) })).toMatchObject({
      code: 1,
      stdout: "n\n1\n",
      stderr: expect.stringContaining("The answer is incomplete"),
    });
  });
});
