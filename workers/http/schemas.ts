import * as z from "zod";
import { tokenCursorPattern } from "../../control/tokens/list.ts";
import { isDelimiter, isTimeZone } from "../../core/formats/decode.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { SettingsChange } from "../../core/protocol/metadata/settings.ts";
import { namePattern, nameRule } from "../../core/protocol/names.ts";
import { regions } from "../../core/protocol/regions.ts";
import { calendarUnitAdvice, earliestMs, latestMs, parseDuration, parseIsoTime } from "../../core/protocol/time.ts";
import { isSecret } from "../../durable-objects/operator/alert/webhook-signature.ts";

/* Each message goes on from the name of its key: "wait" + "must be a duration…". */

function object<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? `Unknown key ${JSON.stringify(issue.keys[0]?.slice(0, 80))}; the keys are ${Object.keys(shape).join(", ")}`
        : "The body must be a JSON object",
  });
}

function text(valid: (text: string) => boolean, error: string, refusal: Refusal = error) {
  return z.string({ error }).refine(valid, { error: refusal }).describe(`It ${error}.`);
}

type Refusal = string | ((issue: { input?: unknown }) => string);

/** Adds to `error` what to write in place of months or years. */
function advising(error: string): Exclude<Refusal, string> {
  return ({ input }) => [error, calendarUnitAdvice(String(input))?.slice(0, -1)].filter(Boolean).join(". ");
}

function oneOf<const Values extends readonly string[]>(values: Values) {
  return z.enum(values, { error: `must be one of ${values.map((value) => JSON.stringify(value)).join(", ")}` });
}

function whole(least: number, most: number) {
  const error = `must be a whole number from ${least} to ${most}`;
  return z.int({ error }).min(least, { error }).max(most, { error });
}

/** A page's size, as text in a URL. */
function pageLimit(most: number, usual: number) {
  const documented = { type: "integer", minimum: 1, maximum: most, description: `${usual} unless given.` };
  return z.string().transform(Number).pipe(whole(1, most)).default(usual).meta(documented);
}

function duration(least: string, most: string) {
  const within = (given: string) => {
    const durationMs = parseDuration(given) ?? Number.NaN;
    return durationMs >= parseDuration(least)! && durationMs <= parseDuration(most)!;
  };
  const error = `must be a duration such as "30s" or "5m", from "${least}" to "${most}"`;
  return text(within, error, advising(error));
}

const fieldName = text((name) => name.length > 0 && name.length <= limits.nameBytesMax, "must be the name of a field");
const columnsError = "must be a list of column names";

const parsing = {
  sourceField: fieldName,
  timeField: z.union([fieldName, z.literal(false)], { error: "must be the name of a field, or false" }),
  inputTimezone: text(isTimeZone, 'must be an IANA time zone such as "Europe/Oslo"'),
  dateOrder: oneOf(["dmy", "mdy", "ymd"]),
  columns: z
    .array(
      text((name) => name.length <= limits.nameBytesMax, columnsError),
      { error: columnsError },
    )
    .min(1, { error: columnsError })
    .max(limits.fieldsPerReadingMax, { error: `must have at most ${limits.fieldsPerReadingMax} names` }),
  delimiter: text(isDelimiter, "must be one character, and not a letter, digit, quote or line break"),
  decimal: oneOf([".", ","]),
};

export const settingsChange: z.ZodType<SettingsChange> = object({
  wait: duration("0s", "365d").nullish(),
  lateness: duration("0s", "36500d").nullish(),
  clock: oneOf(["wall", "manual"]).nullish(),
  epoch: duration("100ms", "1d").nullish(),
  sourceField: parsing.sourceField.nullish(),
  timeField: parsing.timeField.nullish(),
  inputTimezone: parsing.inputTimezone.nullish(),
  dateOrder: parsing.dateOrder.nullish(),
  columns: parsing.columns.nullish(),
  delimiter: parsing.delimiter.nullish(),
  decimal: parsing.decimal.nullish(),
  dedupe: z.boolean({ error: "must be true or false" }).nullish(),
  region: oneOf(regions).nullish(),
  retention: duration("1ms", "36500d").nullish(),
  maxGroups: whole(1, limits.groupsMax).nullish(),
  cellCapacity: whole(1, 1_000_000_000).nullish(),
  replicas: whole(0, 5).nullish(),
  replicaPlacement: oneOf(["near", "far"]).nullish(),
  placement: oneOf(["delay", "load"]).nullish(),
});

export const readingParameters = z
  .object({
    ...parsing,
    timeField: fieldName.transform((name) => (name === "false" ? false : name)),
    columns: z
      .string()
      .transform((names) => names.split(","))
      .pipe(parsing.columns),
    source: text((source) => source.length > 0 && source.length <= limits.nameBytesMax, "must be a source's id"),
    precision: oneOf(["s", "ms", "us", "ns"]),
  })
  .partial();

export const queryBody = object({ sql: z.string({ error: "must be given, as text" }) });

const namesError = `must be a list of names, each ${nameRule}`;
const names = z
  .array(
    text((name) => namePattern.test(name), namesError),
    { error: namesError },
  )
  .nullish()
  .transform((given) => [...new Set(given)]);
const omissible = <Value>(schema: z.ZodType<Value>) => schema.nullish().transform((given) => given ?? undefined);

export const tokenBody = object({
  name: omissible(z.string({ error: "must be text" })),
  write: names,
  read: names,
  queries: names,
  source: omissible(readingParameters.shape.source.unwrap()),
  where: omissible(z.string({ error: "must be a condition, as text" })),
  region: omissible(oneOf(regions)),
  expiresIn: omissible(duration("1ms", "36500d").transform((given) => parseDuration(given)!)),
});

export const tokensParameters = z.object({
  limit: pageLimit(limits.tokensPerPageMax, limits.tokensPerPageMax),
  after: text((given) => tokenCursorPattern.test(given), "must be the `next` of an earlier page").optional(),
});

const name = text((given) => namePattern.test(given), `must be a name: ${nameRule}`);

function isWebhook(given: string): boolean {
  try {
    const { protocol, username, password } = new URL(given);
    return /^https?:$/.test(protocol) && username + password === "" && given.length <= limits.webhookCharactersMax;
  } catch {
    return false;
  }
}

const delivery = {
  webhook: omissible(
    text(
      isWebhook,
      `must be an http or https URL of at most ${limits.webhookCharactersMax} characters, with no user or password`,
    ),
  ),
  secret: omissible(text((given) => given.length <= 256 && isSecret(given), 'must be "whsec_" and a key in base64')),
};

export const resultAlertBody = object({
  query: name,
  when: z.string({ error: "must be a condition, as text" }),
  for: omissible(duration("0s", "36500d")),
  missing: omissible(oneOf(["keep", "resolve"])),
  ...delivery,
});

export const silenceAlertBody = object({ stream: name, silent: duration("100ms", "36500d"), ...delivery });

const timeError = "must be an ISO 8601 time, Unix milliseconds, or an offset from now such as -6h";

/** A time as users write one in a URL or a body. */
const time = z
  .union([z.string(), z.number()], { error: timeError })
  .refine((given) => !calendarUnitAdvice(String(given)), { error: advising(timeError) })
  .transform((given) => {
    if (typeof given === "number" || /^-?\d+(\.\d+)?$/.test(given)) return Number(given);
    if (given === "now") return Date.now();
    if (given.startsWith("-")) return Date.now() - (parseDuration(given.slice(1)) ?? Number.NaN);
    // An offset's + turns into a space in a URL that was not escaped.
    return parseIsoTime(given.replace(/(T[\d:.]+) (?=\d\d:?\d\d$)/, "$1+")) ?? Number.NaN;
  })
  .refine((timeMs) => timeMs >= earliestMs && timeMs <= latestMs, { error: timeError })
  .describe(`It ${timeError}.`);

export const sealBody = object({ through: time.transform(Math.floor) });

const rowCondition = z.string().optional().describe("A condition on the query's columns, which picks rows.");

export const latestParameters = z.object({ closed: oneOf(["true", "false"]).optional(), where: rowCondition });

export const resultsParameters = z.object({
  from: time.default(Number.NEGATIVE_INFINITY),
  to: time.default(Number.POSITIVE_INFINITY),
  limit: pageLimit(limits.resultsPerPageMax, 1000),
  after: text((place) => /^[0-9a-f]{13}-[0-9a-f]{8}$/.test(place), "must be the `next` of an earlier page").optional(),
  format: oneOf(["json", "rows", "csv"]).default("json"),
  by: oneOf(["start", "end"]).default("start").describe("Which time of a window `from` and `to` select on."),
  where: rowCondition,
});

export const usageParameters = z.object({
  after: text((given) => namePattern.test(given), "must be the `next` of an earlier page").optional(),
});

/** Ids are any text, so a page's `next` spells one in hex. */
export function sourceCursor(id: string): string {
  return `s${id.replace(/[\s\S]/g, (unit) => unit.charCodeAt(0).toString(16).padStart(4, "0"))}`;
}

export const sourcesParameters = z.object({
  silent: duration("0s", "36500d")
    .transform((given) => parseDuration(given)!)
    .optional(),
  limit: pageLimit(limits.sourcesPerPageMax, limits.sourcesPerPageMax),
  after: text((cursor) => /^s([0-9a-f]{4})*$/.test(cursor), "must be the `next` of an earlier page")
    .transform((cursor) =>
      cursor.slice(1).replace(/.{4}/g, (digits) => String.fromCharCode(Number.parseInt(digits, 16))),
    )
    .optional(),
});
