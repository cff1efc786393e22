import { z } from "@hono/zod-openapi";
import { limits } from "../../core/protocol/limits.ts";
import { ReadingPage } from "../../core/protocol/schemas/archive.ts";
import { named } from "../../core/protocol/schemas/common.ts";
import { oneOf, optionalText, pageLimit, time } from "../http/request-schemas.ts";
import { Routes } from "../http/routes.ts";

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
  replies: { 200: [ReadingPage, "text/csv", "application/x-ndjson", "application/vnd.apache.parquet"] },
  handle() {
    throw new Error("STUB");
  },
});

storedReadingRoutes.add("deleteReadings", "DELETE /v1/streams/:name/readings", {
  summary: "Delete stored readings, and revise the windows that held them",
  query: z.object({ ...selection, dryRun: oneOf(["true", "false"]).optional().describe("Only count them.") }),
  replies: { 200: Deletion },
  handle() {
    throw new Error("STUB");
  },
});
