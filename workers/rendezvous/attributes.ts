import { z } from "@hono/zod-openapi";
import { listAttributes, postAttributes } from "../../control/attributes/attributes.ts";
import { limits } from "../../core/protocol/limits.ts";
import { named, nextCursor, Row } from "../../core/protocol/schemas/common.ts";
import { readBody } from "../http/body.ts";
import { callerOf, nameOf, regionOf, streamOf } from "../http/context.ts";
import { regionParameter, time } from "../http/request-schemas.ts";
import { Routes } from "../http/routes.ts";
import { readingParameters } from "../http/settings.ts";
import { sourceCursor, sourcePaging } from "../http/source-paging.ts";

const AttributesOutcome = named("AttributesOutcome", {
  sources: z.int().describe("How many the table names."),
  changed: z.int().describe("How many of those now have other values than before, at some time."),
});

const AttributePage = named("AttributePage", {
  attributes: z.array(Row).describe("Each has `source` and that source's attributes."),
  next: nextCursor,
});

export const attributeRoutes = new Routes();

attributeRoutes.add("setAttributes", "POST /v1/streams/:name/attributes", {
  summary: "Give sources attributes, from a table with a source column; NULL or an empty cell removes one",
  query: readingParameters
    .pick({ sourceField: true, columns: true, delimiter: true, decimal: true, encoding: true, source: true })
    .extend({ from: time.optional(), ...regionParameter.shape }),
  body: ["text/csv", "application/json", "application/x-ndjson", "application/senml+json", "text/plain"],
  replies: { 200: AttributesOutcome },
  async handle(context, input) {
    const stream = nameOf(context);
    const body = await readBody(context.req.raw, limits.bodyBytesMax);
    const { from, region: _, ...parsing } = input.parameters();
    const options = { ...parsing, contentType: context.req.header("content-type") };
    return context.json(
      await postAttributes(callerOf(context), stream, { body, options, from, region: regionOf(context) }),
    );
  },
});

attributeRoutes.add("listAttributes", "GET /v1/streams/:name/attributes", {
  summary: "List the attributes of a stream's sources, as they are now or at a time",
  query: z.object({ at: time.optional(), ...sourcePaging }),
  replies: { 200: AttributePage },
  async handle(context, input) {
    const request = input.parameters();
    const { caller, directory } = await streamOf(context);
    const { attributes, next } = await listAttributes(caller, directory, request);
    return context.json({ attributes, next: sourceCursor(next) });
  },
});
