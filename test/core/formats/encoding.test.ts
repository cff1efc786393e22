import { describe, expect, test } from "vitest";
import { isEncoding } from "../../../core/formats/decode.ts";
import { decode, fields, read, readings } from "./support.ts";

/** Each character stands for one byte. */
const bytes = (text) => Buffer.from(text, "latin1");
const lodz1250 = "\xa3\xf3d\x9f";

const formats = {
  CSV: (sites) => `source,time,site\n${sites.map((site, at) => `s${at},1706713445,${site}\n`).join("")}`,
  JSON: (sites) => `[${sites.map((site, at) => `{"source":"s${at}","time":1706713445,"site":"${site}"}`)}]`,
  NDJSON: (sites) => sites.map((site, at) => `{"source":"s${at}","time":1706713445,"site":"${site}"}\n`).join(""),
  "line protocol's tags": (sites) => sites.map((site, at) => `m,host=s${at},site=${site} v=1 1706713445\n`).join(""),
  "line protocol's texts": (sites) => sites.map((site, at) => `m,host=s${at} site="${site}" 1706713445\n`).join(""),
  SenML: (sites) => `[${sites.map((site, at) => `{"bn":"s${at}","bt":1706713445,"n":"site","vs":"${site}"}`)}]`,
  "Telegraf's JSON": (sites) =>
    `{"metrics":[${sites.map((site, at) => `{"name":"m","tags":{"host":"s${at}"},"fields":{"site":"${site}"},"timestamp":1706713445}`)}]}`,
};

describe.each(Object.entries(formats))("%s", (_, write) => {
  const sitesOf = (result) => result.readings.map(({ site }) => site);

  test.each([
    ["windows-1250", lodz1250, "Łódź"],
    ["Latin1", "\x80\xf8", "€ø"],
    ["shift_jis", "\x95\x5c\x96\x7b", "表本"],
  ])("in %s gives the readings and identities that UTF-8 does", (encoding, stored, site) => {
    const result = read(bytes(write([stored, "Oslo"])), { encoding });
    expect(sitesOf(result)).toEqual([site, "Oslo"]);
    expect(result.identities).toEqual(read(write([site, "Oslo"])).identities);
  });

  test.each([
    [undefined, lodz1250],
    ["windows-1253", "\xd2"],
    ["shift_jis", "\xa0"],
  ])("read as %s loses only the reading whose bytes do not fit", (encoding, stored) => {
    const result = read(bytes(write(["Oslo", stored, "Bergen"])), { encoding });
    expect(sitesOf(result)).toEqual(["Oslo", "Bergen"]);
    expect(result.problems).toMatchObject([
      { index: 1, code: "bad_encoding", source: "s1", message: expect.stringContaining("Set encoding") },
    ]);
  });

  test("keeps a replacement character that was sent as valid UTF-8, even beside invalid bytes", () => {
    const result = read(bytes(write(["\xef\xbf\xbd", "\xf0\x9f\x98"])));
    expect([sitesOf(result), result.codes]).toEqual([["\ufffd"], ["bad_encoding"]]);
  });

  test("in UTF-16 loses only the reading with half a character", () => {
    const result = read(Buffer.from(`\ufeff${write(["😀", "\ud83d"])}`, "utf16le"));
    expect([sitesOf(result), result.codes]).toEqual([["😀"], ["bad_encoding"]]);
  });
});

test("a byte order mark decides, then the setting, then the charset", () => {
  const json = (site) => `{"site":"${site}"}`;
  const labelled = (charset) => `application/json; ${charset}`;
  for (const [body, options] of [
    [`\ufeff${json("Łódź")}`, { encoding: "windows-1250", contentType: labelled("charset=nonsense") }],
    [Buffer.from(`\ufeff${json("Łódź")}`, "utf16le").swap16(), { encoding: "utf-16le" }],
    [bytes(json(lodz1250)), { encoding: "cp1250", contentType: labelled("charset=nonsense") }],
    [bytes(json(lodz1250)), { contentType: labelled("charset=windows-1250") }],
    [bytes(json(lodz1250)), { contentType: labelled('v=1;Charset="CP1250"') }],
    [bytes(`#bridgenet-repeats\n${json(lodz1250)}`), { encoding: "windows-1250" }],
  ]) {
    expect(fields(body, options)).toEqual([{ site: "Łódź" }]);
  }
});

test("an unknown charset refuses the body", () => {
  expect(decode("{}", { contentType: "text/plain; charset=binary" })).toMatchObject({
    status: 400,
    code: "unknown_encoding",
    message: expect.stringContaining('"binary"'),
  });
  expect(["", "utf-7", "iso-2022-kr", "replacement", "constructor"].filter(isEncoding)).toEqual([]);
});

test("UTF-16 with no mark is not guessed", () => {
  expect(decode(Buffer.from("source,v\na,1\n", "utf16le"))).toMatchObject({
    code: "unknown_format",
    message: expect.stringContaining("set encoding"),
  });
});

test("a CSV header that does not fit costs the rows under it, up to the next header", () => {
  const result = read(bytes("time,\xb0C\n1,20\n2,21\ntime,temp\n3,22\n"));
  const problem = { code: "bad_encoding", message: expect.stringContaining("The header") };
  expect(result).toMatchObject({ readings: [{ temp: 22 }], problems: [problem, problem] });
  expect(fields(bytes("time,\xb0C\n1,20\n"), { columns: ["time", "temp"] })).toEqual([{ temp: 20 }]);
});

test.each([
  ["a title", "K\xfchlhaus\n\ntime,v\n1,1\n"],
  ["a comment in CSV", "time,v\n# f\xfcr\n1,1\n"],
  ["a comment in line protocol", '# f\xfcr\nm v=1,note="x" 1\n'],
])("%s that does not fit costs nothing", (_, text) => {
  expect(readings(bytes(text))).toMatchObject([{ v: 1 }]);
});

test.each([
  ["a key, each time that it comes", '{"\xb0C":1}\n{"\xb0C":2}\n{"v":1}', 2],
  ["a byte that breaks the syntax of JSON", '{"a":"\x95\x5c"}\n{"v":1}', 1],
  ["a field's name in line protocol", "m \xb0C=1\nm \xb0C=2\nm v=1", 2],
  ["a number in CSV", "time;v\n1;1\xa0234,5\n2;1", 1],
  ["one record of a SenML reading", '[{"bn":"a","n":"w","v":1},{"n":"x","u":"\xb0C","v":1},{"t":1,"n":"v","v":1}]', 1],
  ["a SenML base name", '[{"bn":"\xf8"},{"n":"v","v":1},{"t":1,"n":"v","v":1},{"bn":"b","n":"v","v":1}]', 2],
])("%s is rejected as bad_encoding", (_, text, count) => {
  expect(read(bytes(text))).toMatchObject({ readings: [{ v: 1 }], codes: Array(count).fill("bad_encoding") });
});

test("a garbled name is not reported as a source", () => {
  expect(read(bytes(`{"source":"${lodz1250}"}`)).problems[0]).not.toHaveProperty("source");
});
