/* Shared schemas for parameters and bodies. A message continues from its key's name: "wait" + "must be a duration…". */
import { z } from "@hono/zod-openapi";
import { parseGivenTime, timeRule } from "../../core/formats/time/given.ts";
import { namePattern, nameRule } from "../../core/protocol/names.ts";
import { regions } from "../../core/protocol/regions.ts";
import { calendarUnitAdvice, parseDuration } from "../../core/protocol/time.ts";

/** A request's body, in which an unknown key is an error. */
export function bodyObject<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? `Unknown key ${JSON.stringify(issue.keys[0]?.slice(0, 80))}; the keys are ${Object.keys(shape).join(", ")}`
        : "The body must be a JSON object",
  });
}

/** Text that passes `valid`. The rule in `error` is also its description. */
export function text(valid: (text: string) => boolean, error: string, message?: ReturnType<typeof withCalendarAdvice>) {
  return z
    .string({ error })
    .refine(valid, { error: message ?? error })
    .describe(`It ${error}.`);
}

export const textList = (valid: (text: string) => boolean, error: string) => z.array(text(valid, error), { error });

/** Adds to `error` what to write in place of months or years. */
function withCalendarAdvice(error: string) {
  return ({ input }: { input?: unknown }) =>
    [error, calendarUnitAdvice(String(input))?.slice(0, -1)].filter(Boolean).join(". ");
}

export function oneOf<const Values extends readonly string[]>(values: Values) {
  return z.enum(values, { error: `must be one of ${values.map((value) => JSON.stringify(value)).join(", ")}` });
}

export function whole(least: number, most: number) {
  const error = `must be a whole number from ${least} to ${most}`;
  return z.int({ error }).min(least, { error }).max(most, { error });
}

/** A page's size, as text in a URL. */
export function pageLimit(most: number, usual: number) {
  const documented = { type: "integer" as const, minimum: 1, maximum: most, description: `${usual} unless given.` };
  return z.string().transform(Number).pipe(whole(1, most)).default(usual).meta(documented);
}

export function duration(least: string, most: string) {
  const error = `must be ${durationRule(least, most)}`;
  return text((given) => isDurationIn(given, least, most), error, withCalendarAdvice(error));
}

export function durationOrForever(least: string, most: string) {
  const error = `must be "forever", or ${durationRule(least, most)}`;
  return text((given) => given === "forever" || isDurationIn(given, least, most), error, withCalendarAdvice(error));
}

const durationRule = (least: string, most: string) => `a duration such as "30s" or "5m", from "${least}" to "${most}"`;

function isDurationIn(given: string, least: string, most: string): boolean {
  const durationMs = parseDuration(given) ?? Number.NaN;
  return durationMs >= parseDuration(least)! && durationMs <= parseDuration(most)!;
}

/** A time as users write one in a URL or a body. */
export const time = z
  .union([z.string(), z.number()], { error: timeRule })
  .refine((given) => !calendarUnitAdvice(String(given)), { error: withCalendarAdvice(timeRule) })
  .transform((given) => parseGivenTime(given, Date.now()))
  .refine((timeMs) => !Number.isNaN(timeMs), { error: timeRule })
  .describe(`It ${timeRule}.`);

export const name = text((given) => namePattern.test(given), `must be a name: ${nameRule}`);

/** The `after` parameter of a paged list. */
export const pageCursor = (pattern: RegExp) =>
  text((given) => pattern.test(given), "must be the `next` of an earlier page");

export const optionalText = (description: string) => z.string().optional().describe(description);

/** An optional key of a body, where null means the same as leaving it out. */
export const omissible = <Value>(schema: z.ZodType<Value>) => schema.nullish().transform((given) => given ?? undefined);

/** For the document only: `regionOf` reads and checks it. */
export const regionParameter = z.object({
  region: z.enum(regions).optional().describe("In place of the one nearest the client."),
});
