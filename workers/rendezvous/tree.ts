import { z } from "@hono/zod-openapi";
import { reportCells } from "../../control/reports/cells.ts";
import { abandonCell } from "../../control/streams/abandon.ts";
import { hostIn } from "../../core/protocol/names.ts";
import { isoTime, named, Region } from "../../core/protocol/schemas/common.ts";
import { formatTime } from "../../core/protocol/time.ts";
import { ownerOf, slotCount } from "../../core/tree/slots.ts";
import { labelOf, rootId } from "../../core/tree/tree.ts";
import { streamOf } from "../http/context.ts";
import { oneOf } from "../http/request-schemas.ts";
import { Routes } from "../http/routes.ts";

const replica = { id: z.string(), region: Region };

const cell = z.object({
  id: z.string(),
  parent: z.string(),
  region: Region,
  kind: z.enum(["leaf", "inner"]),
  load: z.number().nullable().describe("A share of its capacity; null if it did not answer."),
  slots: z.int(),
  replicas: z.array(z.object(replica)),
  deposed: z.boolean(),
  overload: z.string().nullable(),
});

const eventType = z.enum(["split", "merge", "migrate", "failover", "abandon"]);

const Tree = named("Tree", {
  rendezvous: z.object({
    ...replica,
    term: z.int(),
    replicas: z.array(z.object({ ...replica, inSync: z.boolean() })),
  }),
  cells: z.array(cell),
  events: z.array(z.object({ time: isoTime, type: eventType, cell: z.string(), reason: z.string() })),
});

const Abandonment = named("Abandonment", {
  cell: z.string(),
  lost: z
    .object({ from: isoTime, to: isoTime })
    .nullable()
    .describe("Holds the readings that it had reported, and not archived."),
  deposedAt: isoTime.describe("What it took and never reported, just before then or since, is lost too."),
});

export const treeRoutes = new Routes();

treeRoutes.add("getTree", "GET /v1/streams/:name/tree", {
  summary: "Show a stream's cells",
  replies: { 200: Tree },
  async handle(context) {
    const { caller, directory } = await streamOf(context);
    const { owners, events } = directory.tree;
    const slots = new Map<number, number>();
    for (let slot = 0; slot < slotCount; slot++)
      slots.set(ownerOf(owners, slot), (slots.get(ownerOf(owners, slot)) ?? 0) + 1);
    return context.json({
      rendezvous: {
        id: labelOf(rootId),
        region: hostIn(directory.rendezvous)!,
        term: directory.succession.term,
        replicas: directory.succession.replicas.map(({ id, host, inSync }) => ({
          id: `${labelOf(rootId)}-${id}`,
          region: host,
          inSync,
        })),
      },
      cells: (await reportCells(caller, directory)).map(
        ({ id, parent, host, level, load, overload, replicas = [], deposed }) => ({
          id: labelOf(id),
          parent: labelOf(parent),
          region: host,
          kind: level === 0 ? ("leaf" as const) : ("inner" as const),
          load: load && Number(load.toPrecision(3)),
          slots: slots.get(id) ?? 0,
          replicas: replicas.map((replica) => ({ id: labelOf(replica.id), region: replica.host })),
          deposed: deposed !== undefined,
          overload,
        }),
      ),
      events: events.map(({ time, type, cell, reason }) => ({
        time: formatTime(time),
        type,
        cell: labelOf(cell),
        reason,
      })),
    });
  },
});

treeRoutes.add("abandonCell", "POST /v1/streams/:name/cells/:id/abandon", {
  summary: "Give up a deposed leaf that will not come back, with the readings that only it holds",
  query: z.object({ dryRun: oneOf(["true", "false"]).optional().describe("Only say what would be lost.") }),
  replies: { 200: Abandonment },
  async handle(context, input) {
    const dryRun = input.parameters().dryRun === "true";
    const { caller, directory } = await streamOf(context);
    const cell = context.req.param("id")!;
    const { span, deposedAt } = await abandonCell(caller, directory, cell, dryRun);
    const lost = span && { from: formatTime(span.from), to: formatTime(span.to) };
    return context.json({ cell, lost, deposedAt: formatTime(deposedAt) });
  },
});
