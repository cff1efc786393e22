import { Hono } from "hono";
import { Failure } from "../../cluster/errors.ts";
import { deleteQuery, inspectQuery, listQueries, putQuery } from "../../control/queries/queries.ts";
import { latestResult, requireQuery, resultHistory } from "../../control/queries/results/results.ts";
import { resultTable } from "../../control/queries/results/table.ts";
import { explainQuery } from "../../control/reports/explain.ts";
import type { QueryEntry } from "../../core/protocol/metadata/directory.ts";
import { formatTime } from "../../core/protocol/time.ts";
import { requireScope } from "../http/auth/access.ts";
import { readJson, validate } from "../http/body.ts";
import { callerOf, type Edge, nameOf, nonEmptyParameters, regionOf } from "../http/context.ts";
import { latestParameters, queryBody, resultsParameters } from "../http/schemas.ts";

/** Results are stored as JSON, and passed on as they are. */
const asJson = { "content-type": "application/json" };
const asCsv = (name: string) => ({
  "content-type": "text/csv; charset=utf-8",
  "content-disposition": `attachment; filename="${name}.csv"`,
  "x-content-type-options": "nosniff",
});

export const queryRoutes = new Hono<Edge>()
  .get("/queries", async (context) => context.json({ queries: (await listQueries(callerOf(context))).map(summaryOf) }))

  .put("/queries/:name", async (context) => {
    const { sql } = await readJson(context.req.raw, queryBody);
    const { entry, created, warnings } = await putQuery(callerOf(context), nameOf(context), sql, regionOf(context));
    return context.json({ ...summaryOf(entry), warnings }, created ? 201 : 200);
  })

  .get("/queries/:name", async (context) => {
    const { entry, warnings, stopped = null } = await inspectQuery(callerOf(context), nameOf(context));
    return context.json({ ...summaryOf(entry), warnings, stopped });
  })

  .get("/queries/:name/explain", async (context) => {
    const caller = callerOf(context);
    return context.json(await explainQuery(caller, await requireQuery(caller, nameOf(context))));
  })

  .delete("/queries/:name", async (context) => {
    await deleteQuery(callerOf(context), nameOf(context));
    return context.body(null, 204);
  });

export const resultRoutes = new Hono<Edge>()
  .get("/queries/:name/latest", async (context) => {
    const pass = requireScope(context, "queries", nameOf(context));
    const { closed, where } = validate(latestParameters, nonEmptyParameters(context), "invalid_parameter");
    const json = await latestResult(callerOf(context), nameOf(context), closed === "true", { pass, where });
    return context.body(json ?? "null", 200, asJson);
  })

  .get("/queries/:name/results", async (context) => {
    const pass = requireScope(context, "queries", nameOf(context));
    const parameters = validate(resultsParameters, nonEmptyParameters(context), "invalid_parameter");
    const { limit, format, after = null, where, ...span } = parameters;
    if (format !== "json") {
      if (after !== null) throw new Failure(400, "invalid_parameter", `format=${format} has no pages, so no after.`);
      const table = await resultTable(callerOf(context), nameOf(context), { ...span, format }, { pass, where });
      return context.body(table, 200, format === "rows" ? asJson : asCsv(nameOf(context)));
    }
    const range = { ...span, limit, after };
    const { results, next } = await resultHistory(callerOf(context), nameOf(context), range, { pass, where });
    return context.body(`{"results":[${results.join(",")}],"next":${JSON.stringify(next)}}`, 200, asJson);
  });

function summaryOf({ name, sql, version, stream, inputs, createdAt }: QueryEntry) {
  const reads = { stream: stream?.name ?? null, inputs: inputs.map((input) => input.name) };
  return { name, sql, version, ...reads, createdAt: formatTime(createdAt) };
}
