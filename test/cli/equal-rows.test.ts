import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { environmentFor, run, start } from "../support/cli.ts";
import { directoryWith } from "../support/fixtures.ts";
import { eventually, useServer } from "../support/server.ts";

const api = useServer();
const bridgenet = (words, files, options?) =>
  run([...words, "--json"], { env: environmentFor(api), cwd: directoryWith(files), ...options });

/** Seven distinct rows, over and over, so that each piece of a file has all of them. */
const pad = "x".repeat(400);
const rows = (count, spell) => Array.from({ length: count }, (_, row) => spell(1_700_000_000 + (row % 7)));
const csv = (count) => `source,time,note\n${rows(count, (time) => `a,${time},${pad}\n`).join("")}`;

test("replay counts every equal row of a file in every format, and a second file's copies as duplicates", async () => {
  const object = (source) => (time) => JSON.stringify({ source, time, pad });
  const files = {
    "a.csv": csv(4000),
    "b.ndjson": rows(4000, object("b")).join("\n"),
    "c.json": `[${rows(4000, object("c"))}]`,
    "d.lp": rows(4000, (time) => `m,source=d note="${pad}" ${time}`).join("\n"),
    "e.senml": rows(4000, (time) => JSON.stringify([{ bn: "e", bt: time, n: "note", vs: pad }])).join("\n"),
  };
  const sql = "SELECT source, COUNT(*) AS n FROM a GROUP BY source WINDOW 1d ORDER BY source";
  const { values, stderr } = await bridgenet(["replay", ...Object.keys(files), "-", "--sql", sql], files, {
    input: csv(4500),
  });
  expect(values[0].rows.map(({ n }) => n)).toEqual([4500, 4000, 4000, 4000, 4000]);
  expect(stderr).toBe("20,500 accepted, 4,000 duplicate, 0 late, 0 rejected\n");
});

test("a file counts once, whether it is sent in pieces, whole, or again when it has grown", async () => {
  await api.stream("grown", { clock: "manual" });
  const first = await bridgenet(["send", "grown", "a.csv"], { "a.csv": csv(4000) });
  expect(first.values).toMatchObject([{ accepted: 4000, duplicate: 0 }]);
  expect(await api.send("grown", csv(4000))).toMatchObject({ accepted: 0, duplicate: 4000 });
  const piped = await bridgenet(["send", "grown"], {}, { input: csv(5000) });
  expect(piped.values).toMatchObject([{ accepted: 1000, duplicate: 4000 }]);
});

test("rows are equal by the stream's settings and the token's source, though the token may only write", async () => {
  await api.stream("hidden", { clock: "manual", timeField: "day", dateOrder: "dmy" });
  const { token } = await api.ok("POST", "/v1/tokens", { write: ["hidden"], source: "meter" });
  const file = `source,day,note\n${Array.from({ length: 4000 }, (_, row) => `s${row},01/02/24,${pad}\n`).join("")}`;
  const { values } = await bridgenet(["send", "hidden", "a.csv", "--token", token], { "a.csv": file });
  expect(values).toMatchObject([{ accepted: 4000, duplicate: 0 }]);
  const whole = await api.send("hidden", file, { authorization: `Bearer ${token}` });
  expect(whole).toMatchObject({ accepted: 0, duplicate: 4000 });
});

test("--speed plays every equal row of a file, and not a second file's copies", async () => {
  const file = (count) => `source,time,note\n${`a,1700000000,${pad}\n`.repeat(count)}`;
  const files = { "a.csv": file(4000), "b.csv": file(3000) };
  const { values } = await bridgenet(["replay", "a.csv", "b.csv", "--stream", "played", "--speed", "1"], files);
  expect(values).toMatchObject([{ accepted: 4000, duplicate: 3000 }]);
});

test("--speed reads a file by the stream's settings, though the token may only write", async () => {
  await api.stream("stations", { sourceField: "station", timeField: "day", dateOrder: "dmy", dedupe: false });
  const { token } = await api.ok("POST", "/v1/tokens", { write: ["stations"] });
  const file = "station,day,v\nnorth,01/02/24,1\n";
  const words = ["replay", "a.csv", "b.csv", "--stream", "stations", "--speed", "1", "--token", token];
  expect((await bridgenet(words, { "a.csv": file, "b.csv": file })).values).toMatchObject([{ accepted: 2 }]);
  expect((await api.ok("GET", "/v1/streams/stations/sources")).sources).toMatchObject([{ id: "north" }]);
});

test("a poller's pipe that prints a reading again after a silence has it counted once", async () => {
  await api.stream("polled", { clock: "manual" });
  const watcher = await api.subscribe({ sql: "SELECT v FROM polled" });
  const sending = start(["send", "polled"], { env: environmentFor(api) });
  const line = '{"time": 1700000000, "v": 1}\n';
  sending.child.stdin.write(line);
  await eventually(() => expect(watcher.readings()).toHaveLength(1));
  await sleep(2000);
  sending.child.stdin.end(line);
  expect((await sending.ended).stdout).toBe("1 accepted, 1 duplicate, 0 late, 0 rejected\n");
});
