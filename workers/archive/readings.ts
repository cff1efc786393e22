import { z } from "@hono/zod-openapi";
import type { TypedResponse } from "hono";
import { Failure } from "../../cluster/errors.ts";
import { deleteReadings } from "../../control/archive/deletion.ts";
import { exportReadings } from "../../control/archive/export.ts";
import { readReadings } from "../../control/archive/readings.ts";
import { isBuiltIn } from "../../core/protocol/data/reading.ts";
import { limits } from "../../core/protocol/limits.ts";
import { ReadingPage } from "../../core/protocol/schemas/archive.ts";
import { named } from "../../core/protocol/schemas/common.ts";
import { requireScope } from "../http/auth/access.ts";
import { callerOf, type EdgeContext, nameOf } from "../http/context.ts";
import { oneOf, optionalText, pageLimit, time } from "../http/request-schemas.ts";
import { Routes } from "../http/routes.ts";
import { addWarnings, download, mediaTypes } from "./download.ts";

const Deletion = named("Deletion", { deleted: z.int().describe("With dryRun, how many would be.") });

const selection = {
  from: time.optional(),
  to: time.optional(),
  source: optionalText("Only this source's readings. Repeat it for several."),
  where: optionalText("A SQL condition on a reading's fields."),
};

export const storedReadingRoutes = new Routes();

storedReadingRoutes.add("listReadings", "GET /v1/streams/:name/readings", {
  summary: "Read stored readings in pages, or export a whole range as csv, ndjson or parquet",
  access: "history",
  query: z.object({
    ...selection,
    fields: optionalText("The fields to give besides source and time, with commas between them."),
    order: oneOf(["asc", "desc"]).default("asc"),
    limit: pageLimit(limits.readingsPerPageMax, 1000),
    after: optionalText("The `next` of the page before."),
    format: oneOf(["json", "csv", "ndjson", "parquet"]).default("json"),
  }),
  replies: { 200: [ReadingPage, mediaTypes.csv, mediaTypes.ndjson, mediaTypes.parquet] },
  async handle(context, input) {
    const name = nameOf(context);
    const credential = requireScope(context, "history", name);
    const { format, limit, after, source: _, fields, ...given } = input.parameters();
    const request = { ...given, sources: sourcesOf(context), fields: fields === undefined ? fields : namesIn(fields) };
    if (format === "json")
      return context.json(await readReadings(callerOf(context), name, { ...request, limit, after }, credential), 200);
    if (after !== undefined || context.req.query("limit"))
      throw new Failure(400, "invalid_parameter", `format=${format} has no pages, so no limit or after.`);
    const { chunks, warnings } = await exportReadings(callerOf(context), name, { ...request, format }, credential);
    addWarnings(context, warnings);
    return (await download(context, name, format, chunks)) as Response & TypedResponse<unknown, 200, "body">;
  },
});

storedReadingRoutes.add("deleteReadings", "DELETE /v1/streams/:name/readings", {
  summary: "Delete stored readings, and revise the windows that held them",
  query: z.object({ ...selection, dryRun: oneOf(["true", "false"]).optional().describe("Only count them.") }),
  replies: { 200: Deletion },
  async handle(context, input) {
    const fault = await whyUnclear(context);
    if (fault) throw new Failure(400, "invalid_parameter", `${fault}. Nothing has been deleted.`);
    const { from, to, where, dryRun } = input.parameters();
    const request = { from, to, where, sources: sourcesOf(context), dryRun: dryRun === "true" };
    return context.json(await deleteReadings(callerOf(context), nameOf(context), request));
  },
});

/** Finds what other routes let pass, but would here delete more than was meant. */
async function whyUnclear(context: EdgeContext): Promise<string | undefined> {
  for (const [key, values] of Object.entries(context.req.queries())) {
    if (values.includes("")) return `${key} is empty`;
    if (values.length > 1 && key !== "source") return `${key} is given twice`;
    // A year, a date with no dashes and Unix seconds would all be read as milliseconds.
    if ((key === "from" || key === "to") && /^\d{4,10}(\.\d+)?$/.test(values[0]!))
      return `${key}=${values[0]} is a time in 1970, since a number is Unix milliseconds. Write it in ISO 8601`;
  }
  const start = await context.req.raw.body?.getReader().read();
  return start?.value?.length ? "This route takes its parameters in the URL, and no body" : undefined;
}

function sourcesOf(context: EdgeContext): string[] | undefined {
  const sources = context.req.queries("source")?.filter((source) => source !== "");
  return sources?.length ? sources : undefined;
}

function namesIn(list: string): string[] {
  return list
    .split(",")
    .map((name) => name.trim())
    .filter((name) => name !== "" && !isBuiltIn(name));
}
