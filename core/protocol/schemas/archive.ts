/* The replies of the routes that read stored readings. */
import { z } from "zod";
import { named, Row, strings } from "./common.ts";
import { flags, Result } from "./replies.ts";

const complete = z.boolean().describe("False if some acknowledged readings could not be reached. Ask again.");

export type ReadingPage = z.output<typeof ReadingPage>;
export const ReadingPage = named("ReadingPage", {
  readings: z.array(Row).describe("Each has `source`, `time` and its fields."),
  next: z.string().nullable().describe("The `after` of the next page."),
  complete,
  warnings: strings,
});

const answer = {
  complete,
  scanned: z
    .object({ readings: z.int(), bytes: z.int() })
    .nullable()
    .describe("Null for a token that sees only some of the readings."),
  warnings: strings,
};

export type SqlResults = z.output<typeof SqlResults>;
export const SqlResults = named("SqlResults", { results: z.array(Result), ...answer });

export type SqlRows = z.output<typeof SqlRows>;
export const SqlRows = named("SqlRows", { rows: z.array(Row), other: Row.optional(), flags, ...answer });
