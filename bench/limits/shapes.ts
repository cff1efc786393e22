import { limits } from "../../core/protocol/limits.ts";

/** A body that can be made in any size, by repeating its middle. */
export interface Shape {
  name: string;
  start?: string;
  item(index: number): string;
  end?: string;
  /** The code that the body or its first reading is rejected with. If it is absent, all the readings are accepted. */
  code?: string;
  /** The largest size that stays within the other limits on a request, if that is less than `bodyBytesMax`. */
  bytesMax?: number;
}

/** Characters past ASCII become single bytes, which are not UTF-8. */
export function bodyOf({ start = "", item, end = "" }: Shape, bytesMax: number): Buffer {
  const body = Buffer.alloc(bytesMax);
  let length = body.write(start, "latin1");
  for (let index = 0, text = item(0); length + text.length + end.length <= bytesMax; text = item(++index)) {
    length += body.write(text, length, "latin1");
  }
  return body.subarray(0, length + body.write(end, length, "latin1"));
}

const MB = 1_000_000;
const seconds = 1_700_000_000;
const list = (count: number, item: (index: number) => string) => Array.from({ length: count }, (_, at) => item(at));
const run = (text: string) => () => text.repeat(1024);
const filler = "x".repeat(36);
const longText = "x".repeat(limits.textBytesMax + 1);
const longName = "n".repeat(limits.nameBytesMax + 1);
const wide = limits.fieldsPerReadingMax - 10;
const tooWide = limits.fieldsPerReadingMax + 1;
const nested = (depth: number) => `${'{"a":'.repeat(depth)}1${"}".repeat(depth)}\n`;
const members = (count: number) => list(count, (at) => `"f${at}":1`).join(",");
const metric = (fields: string) => `{"name":"m","fields":{${fields}},"timestamp":${seconds}}\n`;
const senml = { start: `[{"bn":"s","bt":${seconds},"n":"a","v":1}`, end: "]" };
const newNamesBytesMax = 40 * limits.fieldNamesPerRequestMax;
const senmlBytesMax = 20 * limits.senmlRecordsMax;

/** Each fills a request to `bodyBytesMax`, and is past some other limit. */
export const pastLimits: Record<string, Shape[]> = {
  "line protocol": [
    { name: "many readings", item: () => "m v=1 1\n", code: "too_many_readings" },
    { name: "many bad lines", start: "m v=1\n", item: () => "m v=\n", code: "too_many_readings" },
    { name: "ever new names", item: (at) => `m f${at}=1\n`, code: "too_many_names" },
    { name: "one huge text", start: 'm v="', item: run("x"), end: '"', code: "reading_too_large" },
    { name: "one huge tag, not UTF-8", start: "m,a=", item: run("\x80\\ "), end: " v=1", code: "reading_too_large" },
    { name: "one huge name", start: "# line protocol\nm ", item: run("\x80"), end: "=1", code: "name_too_long" },
    { name: "one huge number", start: "m v=", item: run("0"), end: "1i", code: "reading_too_large" },
    { name: "one line of fields", start: "m v=1", item: (at) => `,f${at}=1`, code: "too_many_fields" },
    { name: "wide lines", item: () => `m ${list(tooWide, (at) => `f${at}=1`)}\n`, code: "too_many_fields" },
    { name: "long texts", item: () => `m v="${longText}"\n`, code: "text_too_long" },
    { name: "long names", item: () => `m ${longName}=1\n`, code: "name_too_long" },
  ],
  JSON: [
    { name: "many readings", item: () => '{"v":1}\n', code: "too_many_readings" },
    { name: "many bad lines", start: '{"v":1}\n', item: () => '{"v":}\n', code: "too_many_readings" },
    { name: "many bad elements", start: "[", item: () => "1,", end: "1]", code: "too_many_readings" },
    { name: "ever new names", item: (at) => `{"f${at}":1}\n`, code: "too_many_names" },
    {
      name: "long paths",
      item: (at) => `{"${`${at}`.padEnd(500, "x")}":[${list(900, () => "1")}]}\n`,
      code: "too_large",
    },
    { name: "one huge text", start: '{"v":"', item: run("x"), end: '"}', code: "text_too_long" },
    { name: "one huge text, not UTF-8", start: '{"v":"', item: run("\x80\\n"), end: '"}', code: "text_too_long" },
    { name: "one huge name", start: '{"', item: run("\x80"), end: '":1}', code: "reading_too_large" },
    { name: "one object of fields", start: '{"v":1', item: (at) => `,"f${at}":1`, end: "}", code: "too_many_fields" },
    { name: "one huge array", start: '{"v":[', item: run("[],"), end: "1]}", code: "reading_too_large" },
    { name: "endless nesting", start: '{"v":', item: run("["), code: "too_deep" },
    { name: "deep objects", item: () => nested(limits.nestingMax + 1), code: "too_deep" },
    { name: "wide objects", item: () => `{${members(tooWide)}}\n`, code: "too_many_fields" },
    { name: "long names", item: () => `{"${longName}":1}\n`, code: "name_too_long" },
  ],
  "Telegraf's JSON": [
    { name: "many readings", item: () => '{"name":"m","fields":{"v":1}}\n', code: "too_many_readings" },
    { name: "one huge text", start: '{"name":"m","fields":{"v":"', item: run("x"), end: '"}}', code: "text_too_long" },
    { name: "wide metrics", item: () => metric(members(tooWide)), code: "too_many_fields" },
  ],
  SenML: [
    { name: "many records", ...senml, item: (at) => `,{"t":${at},"v":1}`, code: "too_many_readings" },
    { name: "many bad records", ...senml, item: () => ",{}", code: "too_many_readings" },
    { name: "many packs", item: () => '[{"bn":"s","v":1}]\n', code: "too_many_readings" },
    { name: "one huge text", start: '[{"bn":"s","vs":"', item: run("\x80"), end: '"}]', code: "text_too_long" },
    { name: "one huge name", start: '[{"v":1,"bn":"', item: run("x"), end: '"}]', code: "name_too_long" },
    { name: "endless nesting", start: `${senml.start},{"v":`, item: run("["), code: "bad_json" },
  ],
  CSV: [
    { name: "many readings", start: "time,v\n", item: () => "1,1\n", code: "too_many_readings" },
    { name: "many bad lines", start: "time,v\n1,1\n", item: () => "never,1\n", code: "too_many_readings" },
    { name: "one huge cell", start: "time,v\n1,", item: run("x"), code: "reading_too_large" },
    {
      name: "one huge cell, not UTF-8",
      start: 'time,v\n1,"',
      item: run('\x80""'),
      end: '"',
      code: "reading_too_large",
    },
    { name: "one row of cells", start: "time,v\n1", item: run(",1"), code: "reading_too_large" },
    { name: "ever new headers", item: (at) => `time,f${at}\n1,1\n`, code: "too_many_names" },
    { name: "one huge header", start: "time", item: (at) => `,f${at}`, code: "bad_header" },
    {
      name: "wide rows",
      start: `${list(tooWide, (at) => `f${at}`)}\n`,
      item: () => `${list(tooWide, () => "1")}\n`,
      code: "too_many_fields",
    },
    {
      name: "short rows, long names",
      start: `${list(wide, (at) => `f${at}`.padEnd(100, "x"))}\n`,
      item: () => `${list(wide, () => "1")}\n`,
      code: "too_large",
    },
    { name: "long texts", start: "time,v\n", item: () => `1,${longText}\n`, code: "text_too_long" },
  ],
};

export const withinLimits: Record<string, Shape[]> = {
  "line protocol": [
    { name: "ordinary", item: (at) => `air,host=s${at % 50} temp=21.5,count=${at}i ${seconds}000000000\n` },
    { name: "measurements in turn", item: (at) => `m${at % 7},host=s f${at % 7}=1,on=true ${seconds + at}\n` },
    { name: "ever new names", item: (at) => `m ${filler}${at}=1\n`, bytesMax: newNamesBytesMax },
    { name: "wide lines", item: () => `m ${list(wide, (at) => `f${at}=1`)}\n` },
    { name: "escapes", item: (at) => `m,host=a\\ ${at} note="\\"${filler}\\"\n"\n` },
    { name: "all bad", start: "m v=\n", item: () => `m v="${filler}\n`, code: "bad_line" },
  ],
  JSON: [
    { name: "ordinary", item: (at) => `{"source":"s${at % 50}","time":${seconds + at},"temp":21.5}\n` },
    { name: "ever new names", item: (at) => `{"${filler}${at}":1}\n`, bytesMax: newNamesBytesMax },
    { name: "wide objects", item: () => `{${members(wide)}}\n` },
    { name: "deep objects", item: () => nested(limits.nestingMax) },
    { name: "all bad", item: () => `{"${filler}":,\n`, code: "bad_json" },
  ],
  "Telegraf's JSON": [
    { name: "ordinary", item: (at) => metric(`"temp":21.5,"count":${at}`) },
    { name: "ever new names", item: (at) => metric(`"f${at}":1`), bytesMax: newNamesBytesMax },
    { name: "wide metrics", item: () => metric(members(wide)) },
  ],
  SenML: [
    { name: "one pack", ...senml, item: (at) => `,{"n":"a","t":${at},"v":1}`, bytesMax: senmlBytesMax },
    { name: "a pack a line", item: (at) => `[{"bn":"s${at}","bt":${seconds},"n":"f${at % 50}","v":1}]\n` },
    { name: "all bad", ...senml, item: () => `,{"n":"${filler}"}`, code: "bad_senml", bytesMax: senmlBytesMax },
  ],
  CSV: [
    {
      name: "ordinary",
      start: "source,time,temp,note\n",
      item: (at) => `s${at % 50},${seconds + at},21.5,${filler}\n`,
    },
    { name: "ever new headers", item: (at) => `time,${filler}${at}\n${seconds},1\n`, bytesMax: newNamesBytesMax },
    {
      name: "wide rows",
      start: `${list(wide, (at) => `f${at}`)}\n`,
      item: () => `${list(wide, () => "1")}\n`,
      bytesMax: 8 * MB,
    },
    { name: "all bad", start: "time,v\n", item: () => `1,"${filler}\n`, code: "bad_quote" },
  ],
};
