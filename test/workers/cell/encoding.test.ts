import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { environmentFor, run } from "../../support/cli.ts";
import { directoryWith } from "../../support/fixtures.ts";
import { useServer } from "../../support/server.ts";

const api = useServer();

const in1250 = (text) => Buffer.from(text.replaceAll("Łódź", "\xa3\xf3d\x9f"), "latin1");
const table = "source,time,site\na,1706713445,Łódź\nb,1706713445,Oslo\n";
const post = (stream, search, body, headers?) =>
  api.request("POST", `/v1/streams/${stream}/readings${search}`, body, headers);
const siteOf = async (stream) => (await api.ok("GET", `/v1/streams/${stream}/sources/a`)).lastReading.site;
const create = (stream, settings = {}) => api.stream(stream, { clock: "manual", ...settings });
const command = (words, files = {}, env = {}) =>
  run([...words, "--json"], { env: { ...environmentFor(api), ...env }, cwd: directoryWith(files) });

test("Windows-1250 is rejected without the setting, and counts once when it is sent again with it", async () => {
  expect((await create("mended")).settings.encoding).toBeNull();
  expect((await post("mended", "", in1250(table))).body).toMatchObject({
    accepted: 1,
    rejected: 1,
    problems: [{ line: 2, source: "a", code: "bad_encoding", message: expect.stringContaining("encoding") }],
  });
  expect((await create("mended", { encoding: "windows-1250" })).settings.encoding).toBe("windows-1250");
  expect((await post("mended", "", in1250(table))).body).toMatchObject({ accepted: 1, duplicate: 1 });
  expect(await siteOf("mended")).toBe("Łódź");
});

test.each([
  ["parameter", { encoding: "shift_jis" }, "?encoding=cp1250", gzipSync(in1250(table)), {}],
  ["setting", { encoding: "cp1250" }, "", in1250(table), { "content-type": "text/csv; charset=utf-8" }],
  ["charset", {}, "", in1250(table), { "content-type": "text/csv; charset=windows-1250" }],
  ["mark", { encoding: "cp1250" }, "?encoding=gbk", Buffer.from(`\ufeff${table}`, "utf16le"), {}],
])("the %s decides before those that follow it", async (stream, settings, search, body, headers) => {
  await create(stream, settings);
  const reply = await post(stream, search, body, headers);
  expect(reply.body).toEqual({ accepted: 2, duplicate: 0, late: 0, rejected: 0, problems: [] });
  expect(await siteOf(stream)).toBe("Łódź");
});

test("InfluxDB's routes take it too, and workerd has the tables of multi-byte encodings", async () => {
  const point = Buffer.from('m,host=a site="\x95\x5c\x96\x7b"', "latin1");
  expect(await api.request("POST", "/write?db=points", point)).toMatchObject({ status: 400 });
  expect(await api.request("POST", "/write?db=points&encoding=shift_jis", point)).toMatchObject({ status: 204 });
  expect(await siteOf("points")).toBe("表本");
});

test("an unknown label is refused wherever it stands", async () => {
  const replies = [
    await api.request("PUT", "/v1/streams/unknown", { encoding: "klingon" }),
    await post("unknown", "?encoding=klingon", "{}"),
    await post("unknown", "", "{}", { "content-type": "application/json; charset=klingon" }),
  ];
  expect(replies.map(({ status, body }) => [status, body.code])).toEqual([
    [400, "invalid_body"],
    [400, "invalid_parameter"],
    [400, "unknown_encoding"],
  ]);
  for (const { body } of replies) expect(body.message).toContain("encoding");
  expect(await command(["send", "unknown", "v=1", "--encoding", "klingon"])).toMatchObject({ code: 2 });
});

test("a file that the command line sends in pieces has the same readings as by one request", async () => {
  const rows = Array.from({ length: 1000 }, (_, at) => `a,${1_706_713_445 + at},Łódź,${"x".repeat(1000)}\n`);
  const file = in1250(`source,time,site,pad\n${rows.join("")}`);
  await create("pieces");
  const { values } = await command(["send", "pieces", "a.csv", "--encoding", "windows-1250"], { "a.csv": file });
  expect(values).toMatchObject([{ accepted: 1000, rejected: 0 }]);
  expect((await post("pieces", "?encoding=windows-1250", file)).body).toMatchObject({ accepted: 0, duplicate: 1000 });
});

test("`send` reads files by the stream's setting, even with a token that cannot see it, but not arguments", async () => {
  await command(["streams", "put", "set", "clock=manual", "--encoding", "windows-1250"]);
  const { token } = await api.ok("POST", "/v1/tokens", { write: ["set"] });
  const argument = '{"source": "a", "time": 1706713445, "site": "Łódź"}';
  const sent = await command(
    ["send", "set", "a.csv", argument],
    { "a.csv": in1250(table) },
    { BRIDGENET_TOKEN: token },
  );
  expect(sent.values).toMatchObject([{ accepted: 2, duplicate: 1, rejected: 0 }]);
  expect(await siteOf("set")).toBe("Łódź");
});

test("asking for the setting creates no stream, so an unreadable file leaves none", async () => {
  const { token } = await api.ok("POST", "/v1/tokens", { write: ["unmade"] });
  const send = (content) => command(["send", "unmade", "a.csv"], { "a.csv": content }, { BRIDGENET_TOKEN: token });
  const streams = async () => (await api.ok("GET", "/v1/streams")).streams.map(({ name }) => name);
  await send(Buffer.from("PK\x03\x04\x14\0\0\0", "latin1"));
  expect(await streams()).not.toContain("unmade");
  expect((await send("source,v\na,1\n")).values).toMatchObject([{ accepted: 1 }]);
  expect(await streams()).toContain("unmade");
});

test("`replay` takes the flag, and without it names the line and the setting", async () => {
  const replay = (...flags) =>
    command(["replay", "a.csv", "--sql", "SELECT site FROM s", ...flags], { "a.csv": in1250(table) });
  expect((await replay("--encoding", "windows-1250")).values).toMatchObject([{ site: "Łódź" }, { site: "Oslo" }]);
  expect(await replay()).toMatchObject({
    values: [{ site: "Oslo" }],
    stderr: expect.stringMatching(/^a.csv:2: bad_encoding: .*Set encoding/),
  });
});
