import { z } from "@hono/zod-openapi";
import { Failure } from "../../cluster/errors.ts";
import { filledHistory } from "../../control/queries/results/filled.ts";
import { latestResult, resultHistory } from "../../control/queries/results/results.ts";
import { resultTable } from "../../control/queries/results/table.ts";
import { limits } from "../../core/protocol/limits.ts";
import { isoTime, nextCursor, orNull } from "../../core/protocol/schemas/common.ts";
import { Result } from "../../core/protocol/schemas/replies.ts";
import { requireScope } from "../http/auth/access.ts";
import { callerOf, nameOf } from "../http/context.ts";
import { oneOf, optionalText, pageCursor, pageLimit, time, whole } from "../http/request-schemas.ts";
import { Routes, rawJson } from "../http/routes.ts";

const Latest = orNull(Result).openapi("Latest");

const table = z
  .array(z.looseObject({ start: isoTime, end: isoTime }))
  .describe("With format=rows. If any result is incomplete or flagged, every row has `complete` and `flags` too.");
const Results = z.union([z.object({ results: z.array(Result), next: nextCursor }), table]).openapi("Results");

const rowCondition = optionalText("A condition on the query's columns, which picks rows.");

const version = z
  .string()
  .transform(Number)
  .pipe(whole(1, 2 ** 31))
  .meta({
    type: "integer",
    description: "Only this version's results. Otherwise each window is under its newest version.",
  });

const fill = z
  .string()
  .regex(/^(null|previous|linear|[-+]?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})(e[-+]?\d{1,2})?)$/i, {
    error: 'must be "null", "previous", "linear" or a number',
  })
  .transform((given) => (/\d/.test(given) ? Number(given) : (given.toLowerCase() as "null" | "previous" | "linear")))
  .meta({ type: "string", description: "Gives each group a row in each window: null, previous, linear or a number." });

/** Results are stored as JSON, and these routes pass them on without parsing them. */
export const resultRoutes = new Routes();

resultRoutes.add("getLatest", "GET /v1/queries/:name/latest", {
  summary: "Read the result of the current window",
  access: "queries",
  query: z.object({ closed: oneOf(["true", "false"]).optional(), where: rowCondition }),
  replies: { 200: Latest },
  async handle(context, input) {
    const credential = requireScope(context, "queries", nameOf(context));
    const { closed, where } = input.parameters();
    const json = await latestResult(callerOf(context), nameOf(context), closed === "true", { credential, where });
    return rawJson<Result | null>(context, json ?? "null");
  },
});

resultRoutes.add("listResults", "GET /v1/queries/:name/results", {
  summary: "Read closed results in pages, or a whole range as one table of rows or csv",
  access: "queries",
  query: z.object({
    from: time.optional(),
    to: time.optional(),
    limit: pageLimit(limits.resultsPerPageMax, 1000),
    after: pageCursor(/^([0-9a-f]{13}-[0-9a-f]{8}|f-?\d{1,15})$/).optional(),
    format: oneOf(["json", "rows", "csv"]).default("json"),
    by: oneOf(["start", "end"]).default("start").describe("Which time of a window `from` and `to` select on."),
    version: version.optional(),
    where: rowCondition,
    fill: fill.optional(),
  }),
  replies: { 200: [Results, "text/csv"] },
  async handle(context, input) {
    const name = nameOf(context);
    const credential = requireScope(context, "queries", name);
    const {
      from = -Infinity,
      to = Infinity,
      by,
      limit,
      format,
      after = null,
      version,
      where,
      fill,
    } = input.parameters();
    const [caller, reader] = [callerOf(context), { credential, where }];
    if (format === "json") {
      const range = { from, to, by, version, limit, after };
      if (after !== null && /^f-?\d+$/.test(after) !== (fill !== undefined))
        throw new Failure(400, "invalid_parameter", "after must be the `next` of an earlier page with the same fill.");
      const { results, next } = await (fill === undefined
        ? resultHistory(caller, name, range, reader)
        : filledHistory(caller, name, { ...range, fill }, reader));
      const json = `{"results":[${results.join(",")}],"next":${JSON.stringify(next)}}`;
      return rawJson<{ results: Result[]; next: typeof next }>(context, json);
    }
    if (after !== null) throw new Failure(400, "invalid_parameter", `format=${format} has no pages, so no after.`);
    const rows = await resultTable(caller, name, { from, to, by, version, format, fill }, reader);
    if (format === "rows") return rawJson<z.output<typeof table>>(context, rows);
    return context.body(rows, 200, {
      "content-type": "text/csv; charset=utf-8",
      "content-disposition": `attachment; filename="${name}.csv"`,
      "x-content-type-options": "nosniff",
    });
  },
});
