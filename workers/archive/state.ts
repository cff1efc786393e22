import { z } from "@hono/zod-openapi";
import { readState } from "../../control/state/state.ts";
import { named, nextCursor, Row, strings } from "../../core/protocol/schemas/common.ts";
import { requireScope } from "../http/auth/access.ts";
import { callerOf, nameOf } from "../http/context.ts";
import { optionalText, time } from "../http/request-schemas.ts";
import { Routes } from "../http/routes.ts";
import { sourceCursor, sourcePaging } from "../http/source-paging.ts";

const StatePage = named("StatePage", {
  sources: z.array(Row).describe("Each has `source`, the `time` of its newest reading, its fields and its attributes."),
  next: nextCursor,
  complete: z.boolean().describe("False if some acknowledged readings could not be reached. Ask again."),
  warnings: strings,
});

export const stateRoutes = new Routes();

stateRoutes.add("getState", "GET /v1/streams/:name/state", {
  summary: "List what each source says now: the newest value of each of its fields, and its attributes",
  access: "history",
  query: z.object({
    where: optionalText("A SQL condition on a source's newest values and attributes."),
    from: time.optional(),
    ...sourcePaging,
  }),
  replies: { 200: StatePage },
  async handle(context, input) {
    const name = nameOf(context);
    const credential = requireScope(context, "history", name);
    const page = await readState(callerOf(context), name, input.parameters(), credential);
    return context.json({ ...page, next: sourceCursor(page.next) });
  },
});
