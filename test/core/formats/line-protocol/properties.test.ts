import fc from "fast-check";
import { expect, test } from "vitest";
import { decode, nowMs, read } from "../support.ts";

const line = { format: "line", precision: "ms" };

/* The twin: the grammar as patterns over strings, for one line with no name twice. */
const token = (ends, banned = "") => String.raw`(?:\\[${ends}]|\\(?![${ends}])|[^${ends}${banned}\\])+`;
const controls = String.raw`\x00-\x1f\x7f`;
const [measurement, name, tagValue] = [token(", ", controls), token(", =", controls), token(", =")];
const value = String.raw`"(?:\\[^]|[^"\\])*"|[^, "][^, ]*`;
const pointPattern = new RegExp(
  `^ *(${measurement})((?:,${name}=${tagValue})*) +(${name}=(?:${value})(?:,${name}=(?:${value}))*)(?: +(-?\\d+))? *$`,
);
const pairsOf = (text, valuePattern) => [...text.matchAll(new RegExp(`(${name})=(${valuePattern})`, "g"))];
const plain = (text) => text.replace(/\\([, =])/g, "$1");

function naiveValue(text) {
  if (text.startsWith('"')) return text.slice(1, -1).replace(/\\(["\\])/g, "$1");
  if (/^(t|T|true|True|TRUE|f|F|false|False|FALSE)$/.test(text)) return /^t/i.test(text);
  if (/^(-?\d+i|\d+u)$/.test(text)) return Number.parseInt(text, 10) + 0;
  const number = /^-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text) + 0 : Number.NaN;
  return Number.isFinite(number) ? number : undefined;
}

/** Undefined for a line that is no point. */
function naiveEntries(text) {
  const [, series, tags, fields, timestamp] = pointPattern.exec(text) ?? [];
  if (series === undefined) return undefined;
  const entries = [
    ["time", timestamp === undefined ? nowMs : Number(timestamp) + 0],
    ["measurement", series.replace(/\\([, ])/g, "$1")],
    ...pairsOf(tags, tagValue).map(([, key, spelled]) => [plain(key), plain(spelled)]),
    ...pairsOf(fields, value).map(([, key, spelled]) => [plain(key), naiveValue(spelled)]),
  ];
  return entries.some(([, parsed]) => parsed === undefined) ? undefined : entries;
}

const textOf = (alphabet, minLength = 1) => fc.string({ unit: fc.constantFrom(...alphabet), minLength, maxLength: 6 });
/** No backslash can end a name: it would escape what follows. */
const word = textOf("ab é😀,=\"\\'").filter((text) => !text.endsWith("\\"));
const escaped = (text, special) => text.replace(special, "\\$&");
const fieldValue = fc.oneof(
  fc.double({ noNaN: true, noDefaultInfinity: true }).map((number) => [`${number}`, number + 0]),
  fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map((n) => [`${n}i`, Number.isSafeInteger(Number(n)) ? Number(n) : `${n}`]),
  fc.nat().map((number) => [`${number}u`, number]),
  fc.constantFrom(["t", true], ["TRUE", true], ["False", false], ["F", false]),
  textOf('a é,="\\\n#\0', 0).map((text) => [`"${escaped(text, /["\\]/g)}"`, text]),
);

const pointOf = (values) =>
  fc
    .record({
      series: word,
      members: fc.uniqueArray(fc.tuple(word, word, values), { selector: ([key]) => key, minLength: 1, maxLength: 5 }),
      tagCount: fc.nat(4),
      time: fc.option(fc.integer()),
    })
    .map(({ series, members, tagCount, time }) => {
      const tags = members.slice(1, 1 + tagCount).map(([key, tag]) => [key, escaped(tag, /[, =]/g), tag]);
      const fields = [members[0], ...members.slice(1 + tagCount)].map(([key, , field]) => [key, ...field]);
      const spell = ([key, spelled]) => `${escaped(key, /[, =]/g)}=${spelled}`;
      const parts = [[escaped(series, /[, ]/g), ...tags.map(spell)].join(","), fields.map(spell).join(",")];
      const entries = [...tags, ...fields].map(([key, , meant]) => [key, meant]);
      return {
        text: [...parts, ...(time === null ? [] : [time])].join(" "),
        reading: { source: "unknown", time: time ?? nowMs, measurement: series, ...Object.fromEntries(entries) },
      };
    });

test("points come back as they were written", () => {
  const separator = fc.constantFrom("\n", "\r\n", " \n\n", '\n# a "note\n');
  const property = fc.property(fc.array(pointOf(fieldValue)), separator, (points, between) => {
    const { readings, problems } = read(points.map(({ text }) => text).join(between), line);
    expect([readings, problems]).toEqual([points.map(({ reading }) => reading), []]);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test("a damaged line is read as the twin reads it, and its neighbours are unharmed", () => {
  const short = fc.constantFrom(...["1", "-1.5e3", "12i", "3u", "true", '"a b"', '"\\\\"'].map((text) => [text]));
  const edit = fc.tuple(fc.nat(), fc.nat(2), fc.constantFrom("", ...' ,="\\-.+eiu1t\t'));
  const verdicts = new Set();
  const property = fc.property(pointOf(short), fc.array(edit, { maxLength: 2 }), ({ text }, edits) => {
    const characters = [...text];
    for (const [place, length, insert] of edits) characters.splice(place % characters.length, length, insert);
    const damaged = characters.join("");
    const entries = naiveEntries(damaged);
    fc.pre(damaged.trim() !== "" && new Map(entries).size === (entries?.length ?? 0));
    verdicts.add(entries === undefined);
    const { readings, rejected } = read(`${text}\n${damaged}\nlast v=1`, line);
    const expected = entries ? [{ source: "unknown", ...Object.fromEntries(entries) }] : [];
    expect([readings.slice(1, -1), rejected]).toEqual([expected, 1 - expected.length]);
  });
  fc.assert(property, { seed: 1, numRuns: 10_000 });
  expect(verdicts.size).toBe(2);
});

test("any bytes give readings and rejections that add up, or a refusal that says why", () => {
  const pieces = [...' ,="\\\n\r\t#-.09eiué\0', "m v=", ",time=", ",source=", "measurement=", "9".repeat(19), "true"];
  const text = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 40, size: "max" });
  const body = fc
    .tuple(fc.constantFrom("", "m v=1\n", "m,a=", 'm s="'), text, fc.uint8Array({ maxLength: 8 }), text)
    .map((parts) => Buffer.concat(parts.map((part) => Buffer.from(part))));
  const options = fc.record(
    {
      format: fc.constant("line"),
      precision: fc.constantFrom("s", "ns"),
      timestampUnitSeconds: fc.constant(3600),
      timeField: fc.constantFrom("v", "time", "v+a", false),
      sourceField: fc.constantFrom("measurement", "time"),
    },
    { requiredKeys: [] },
  );
  const property = fc.property(fc.oneof(body, fc.uint8Array()), options, (bytes, settings) => {
    const decoded = decode(bytes, settings);
    if (!decoded.ok) return decoded.status === 400 && decoded.message !== "" && !settings.format;
    const { indexes, problems, readings } = read(bytes, settings);
    const all = [...indexes, ...problems.map(({ index }) => index)].sort((left, right) => left - right);
    return all.every((index, at) => index === at) && readings.every(({ time }) => Number.isFinite(time));
  });
  fc.assert(property, { seed: 1, numRuns: 10_000 });
});
