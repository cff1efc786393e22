import { expect, test } from "vitest";
import { medians, noteColumns, textColumns, textCondition } from "../../../bench/neighbours/sql.ts";
import { eventually, useServer } from "../../support/server.ts";

const api = useServer();
const T = Date.UTC(2026, 0, 1);
const minute = 60_000;
const fleet = (size, time) => Array.from({ length: size }, (_, index) => ({ source: `s${index}`, v: index, time }));
const issue = async (scopes) => (await api.ok("POST", "/v1/tokens", scopes)).token;
const tooExpensive = { code: "too_expensive" };

async function backtest(name, sql = `SELECT source, MAX(v) AS most FROM ${name} GROUP BY source WINDOW 1m`) {
  await api.stream(name, { clock: "manual" });
  await api.query(`${name}_q`, sql);
}

test("costly SQL is too_expensive on a socket, as an event stream and as a named query", async () => {
  await backtest("refused");
  const token = await issue({ read: ["refused"], queries: ["refused_q"] });
  const where = textCondition(100);
  for (const interest of [
    { sql: textColumns("refused", "1m") },
    { sql: medians("refused", "1m", 250) },
    { query: "refused_q", where },
  ]) {
    expect((await api.subscribe({ ...interest, token })).frames).toMatchObject([{ type: "error", ...tooExpensive }]);
    const response = await fetch(api.subscribeUrl({ ...interest, token }));
    expect([response.status, await response.json()]).toMatchObject([400, tooExpensive]);
  }
  for (const route of ["latest", "results"]) {
    const path = `/v1/queries/refused_q/${route}?${new URLSearchParams({ where })}`;
    const reply = await api.request("GET", path, undefined, { authorization: `Bearer ${token}` });
    expect(reply).toMatchObject({ status: 400, body: tooExpensive });
  }
  const put = await api.request("PUT", "/v1/queries/costly", { sql: textColumns("refused", "1m") });
  expect(put).toMatchObject({ status: 400, body: tooExpensive });
});

test("a reader's medians are ended, and the admin's rows and alert are as without them", async () => {
  await backtest("shared");
  await api.alert("last", { query: "shared_q", when: "most = 999" });
  const token = await issue({ read: ["shared"], queries: ["shared_q"] });
  const reader = await api.subscribe({ sql: medians("shared", "1m", 25), token });
  expect(reader.frames[0]).toMatchObject({ type: "subscribed" });
  await api.send("shared", fleet(3000, T));
  await api.seal("shared", T + minute);
  expect((await api.results("shared_q")).map(({ rows, flags }) => [rows.length, flags])).toEqual([[3000, []]]);
  expect(await api.ok("GET", "/v1/alerts/last")).toMatchObject({ firing: [{ source: "s999" }], overflow: false });
  await eventually(() => expect(reader.gapsAndErrors()).toMatchObject([tooExpensive]));

  await api.send("shared", [...fleet(3000, T + minute), ...fleet(3000, T + 2 * minute)]);
  await api.seal("shared", T + 3 * minute);
  // This condition is admitted for one row, and is too much for 9,000.
  const asToken = (where) =>
    api.request("GET", `/v1/queries/shared_q/results?${new URLSearchParams({ where })}`, undefined, {
      authorization: `Bearer ${token}`,
    });
  expect((await asToken(textCondition(25))).body).toMatchObject({ message: expect.stringMatching(/so many rows/) });
  expect((await asToken("source = 's7'")).body.results).toMatchObject(Array(3).fill({ rows: [{ most: 7 }] }));
});

test("a named query that proves too costly has the reason, and starts when it is saved again", async () => {
  const sql = noteColumns("notes");
  await backtest("notes", sql);
  expect(await api.ok("GET", "/v1/queries/notes_q")).toMatchObject({ stopped: null });
  await api.send(
    "notes",
    fleet(100, T).map((reading) => ({ ...reading, note: "x".repeat(30_000) })),
  );
  await api.seal("notes", T + minute);
  await eventually(async () => expect((await api.ok("GET", "/v1/queries/notes_q")).stopped).toMatch(/column "c\d+"/));
  expect(await api.results("notes_q")).toMatchObject([{ complete: false, flags: ["stopped"], rows: [] }]);

  // Covering the costly readings would stop it again.
  expect(await api.ok("PUT", "/v1/queries/notes_q", { sql, backfill: "none" })).toMatchObject({ version: 2 });
  await api.send("notes", { source: "a", note: "short", time: T + minute });
  await api.seal("notes", T + 2 * minute);
  expect((await api.results("notes_q")).at(-1)).toMatchObject({ complete: true, flags: [], rows: [{ c0: 5 }] });
});

test("the latest of a rolling window is a full one, whatever a fast clock sends", async () => {
  await api.query("rolling", "SELECT COUNT(*) AS n FROM live WINDOW 1h EVERY 1m");
  const now = Date.now();
  const readings = Array.from({ length: 40 }, (_, index) => ({ source: "a", time: now - index * 10_000 }));
  await api.send("live", [...readings, { source: "fast", time: now + 4.5 * minute }]);
  await eventually(async () => expect((await api.ok("GET", "/v1/queries/rolling/latest")).rows).toEqual([{ n: 40 }]));
  const socket = await api.subscribe({ query: "rolling" });
  await eventually(() => expect(socket.results()[0].rows).toEqual([{ n: 40 }]));
});
