import { Hono } from "hono";
import { reportCells } from "../../control/reports/cells.ts";
import { findSource, forgetSource, listSources } from "../../control/streams/sources.ts";
import { requireStream } from "../../control/streams/streams.ts";
import type { SourceRecord } from "../../core/protocol/data/sources.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { hostIn } from "../../core/protocol/names.ts";
import { formatTime } from "../../core/protocol/time.ts";
import { ownerOf, slotCount } from "../../core/tree/slots.ts";
import { labelOf, rootId } from "../../core/tree/tree.ts";
import { validate } from "../http/body.ts";
import { callerOf, type Edge, nameOf, nonEmptyParameters } from "../http/context.ts";
import { sourceCursor, sourcesParameters } from "../http/schemas.ts";

export const inspectionRoutes = new Hono<Edge>()
  .get("/streams/:name/tree", async (context) => {
    const caller = callerOf(context);
    const directory = await requireStream(caller, nameOf(context));
    const { owners, events } = directory.tree;
    const slots = new Map<number, number>();
    for (let slot = 0; slot < slotCount; slot++)
      slots.set(ownerOf(owners, slot), (slots.get(ownerOf(owners, slot)) ?? 0) + 1);
    return context.json({
      rendezvous: {
        id: labelOf(rootId),
        region: hostIn(directory.rendezvous),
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
          kind: level === 0 ? "leaf" : "inner",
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
  })

  .get("/streams/:name/sources", async (context) => {
    const {
      silent,
      limit,
      after = null,
    } = validate(sourcesParameters, nonEmptyParameters(context), "invalid_parameter");
    const caller = callerOf(context);
    const directory = await requireStream(caller, nameOf(context));
    const now = caller.now();
    const wanted = ({ lastSeen }: SourceRecord) =>
      silent === undefined || lastSeen === null || now - lastSeen >= silent;
    const { sources, next } = await listSources(caller, directory, { after, limit, wanted });
    return context.json({
      sources: sources.map((source) => summaryOf(source, directory)),
      next: next === null ? null : sourceCursor(next),
    });
  })

  .get("/streams/:name/sources/:id", async (context) => {
    const caller = callerOf(context);
    const directory = await requireStream(caller, nameOf(context));
    return context.json(summaryOf(await findSource(caller, directory, context.req.param("id")), directory));
  })

  .delete("/streams/:name/sources/:id", async (context) => {
    const caller = callerOf(context);
    await forgetSource(caller, await requireStream(caller, nameOf(context)), context.req.param("id"));
    return context.body(null, 204);
  });

function summaryOf({ id, slot, lastSeen, lastReading, counts, lastProblem }: SourceRecord, { tree }: Directory) {
  return {
    id,
    lastSeen: lastSeen === null ? null : formatTime(lastSeen),
    lastReading:
      lastReading &&
      Object.fromEntries([["source", id], ["time", formatTime(lastReading.time)], ...lastReading.fields]),
    counts,
    lastProblem: lastProblem && { ...lastProblem, time: formatTime(lastProblem.time) },
    cell: labelOf(ownerOf(tree.owners, slot)),
  };
}
