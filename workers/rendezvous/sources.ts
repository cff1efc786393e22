import { z } from "@hono/zod-openapi";
import { findSource, forgetSource, listSources } from "../../control/streams/sources.ts";
import type { SourceRecord } from "../../core/protocol/data/sources.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { Counts, isoTime, named, nextCursor, orNull, Row } from "../../core/protocol/schemas/common.ts";
import { formatTime, parseDuration } from "../../core/protocol/time.ts";
import { ownerOf } from "../../core/tree/slots.ts";
import { labelOf } from "../../core/tree/tree.ts";
import { streamOf } from "../http/context.ts";
import { duration } from "../http/request-schemas.ts";
import { Routes } from "../http/routes.ts";
import { sourceCursor, sourcePaging } from "../http/source-paging.ts";

const Source = named("Source", {
  id: z.string(),
  lastSeen: isoTime.nullable(),
  lastReading: orNull(Row),
  counts: Counts,
  lastProblem: z.object({ time: isoTime, code: z.string(), message: z.string() }).nullable(),
  cell: z.string(),
  complete: z.literal(false).optional().describe("Set on one source that is asked for while a leaf is away."),
});
const complete = z
  .boolean()
  .describe("False while a leaf is away. Its sources, and its share of the counts, are missing.");

const SourcePage = named("SourcePage", { sources: z.array(Source), next: nextCursor, complete });

export const sourceRoutes = new Routes();

sourceRoutes.add("listSources", "GET /v1/streams/:name/sources", {
  summary: "List a stream's sources, or its silent ones",
  query: z.object({
    silent: duration("0s", "36500d")
      .transform((given) => parseDuration(given)!)
      .optional(),
    ...sourcePaging,
  }),
  replies: { 200: SourcePage },
  async handle(context, input) {
    const { silent, limit, after = null } = input.parameters();
    const { caller, directory } = await streamOf(context);
    const now = caller.now();
    const wanted = ({ lastSeen }: SourceRecord) =>
      silent === undefined || lastSeen === null || now - lastSeen >= silent;
    const { sources, next, complete } = await listSources(caller, directory, { after, limit, wanted });
    return context.json({
      sources: sources.map((source) => summaryOf(source, directory)),
      next: sourceCursor(next),
      complete,
    });
  },
});

sourceRoutes.add("getSource", "GET /v1/streams/:name/sources/:id", {
  summary: "Describe a source",
  replies: { 200: Source },
  async handle(context) {
    const { caller, directory } = await streamOf(context);
    const found = await findSource(caller, directory, context.req.param("id")!);
    return context.json({ ...summaryOf(found, directory), ...(!found.complete && { complete: false as const }) });
  },
});

sourceRoutes.add("forgetSource", "DELETE /v1/streams/:name/sources/:id", {
  summary: "Forget a source",
  replies: { 204: null },
  async handle(context) {
    const { caller, directory } = await streamOf(context);
    await forgetSource(caller, directory, context.req.param("id")!);
    return context.body(null, 204);
  },
});

function summaryOf({ id, slot, lastSeen, lastReading, counts, lastProblem }: SourceRecord, { tree }: Directory) {
  return {
    id,
    lastSeen: lastSeen === null ? null : formatTime(lastSeen),
    lastReading:
      lastReading && !lastReading.deleted
        ? Object.fromEntries([["source", id], ["time", formatTime(lastReading.time)], ...lastReading.fields])
        : null,
    counts,
    lastProblem: lastProblem && { ...lastProblem, time: formatTime(lastProblem.time) },
    cell: labelOf(ownerOf(tree.owners, slot)),
  };
}
