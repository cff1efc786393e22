import { Hono } from "hono";
import { Failure } from "../../cluster/errors.ts";
import { deleteStream } from "../../control/streams/deletion.ts";
import { describeStream, listStreams, putStream, requireStream, sealStream } from "../../control/streams/streams.ts";
import { unmatchedSettingWarnings } from "../../core/formats/assemble/warnings.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { defaultSettings } from "../../core/protocol/metadata/settings.ts";
import { earliestMs, formatTime } from "../../core/protocol/time.ts";
import { readJson } from "../http/body.ts";
import { callerOf, type Edge, nameOf, regionOf } from "../http/context.ts";
import { sealBody, settingsChange } from "../http/schemas.ts";

export const streamRoutes = new Hono<Edge>()
  .get("/streams", async (context) => context.json({ streams: (await listStreams(callerOf(context))).map(summaryOf) }))

  .put("/streams/:name", async (context) => {
    const change = await readJson(context.req.raw, settingsChange);
    const { directory, created, warnings } = await putStream(
      callerOf(context),
      nameOf(context),
      change,
      regionOf(context),
    );
    return context.json({ ...summaryOf(directory), warnings }, created ? 201 : 200);
  })

  .get("/streams/:name", async (context) => {
    const caller = callerOf(context);
    const directory = await requireStream(caller, nameOf(context));
    const { tally, lost, refused } = await describeStream(caller, directory);
    const names = tally.fields.map(({ name }) => name);
    const isListComplete = tally.counts.accepted > 0 && names.length < limits.fieldsListedMax;
    return context.json({
      ...summaryOf(directory),
      counters: { ...tally.counts, lost },
      fields: tally.fields,
      warnings: isListComplete ? unmatchedSettingWarnings(directory.settings, names) : [],
      refused: refused.map((request) => ({ ...request, time: formatTime(request.time) })),
    });
  })

  .delete("/streams/:name", async (context) => {
    // That is what clients make of …/sources/.. before they send it.
    if (new URL(context.req.url).pathname.endsWith("/"))
      throw new Failure(400, "invalid_name", "To delete a stream, leave out the / at the end of its URL.");
    await deleteStream(callerOf(context), nameOf(context));
    return context.body(null, 204);
  })

  .post("/streams/:name/seal", async (context) => {
    const { through } = await readJson(context.req.raw, sealBody);
    await sealStream(callerOf(context), nameOf(context), through);
    return context.json({ through: formatTime(through) });
  });

function summaryOf({ stream, createdAt, settings, lateBefore, queries }: Directory) {
  return {
    name: stream,
    createdAt: formatTime(createdAt),
    settings: { ...defaultSettings, ...settings },
    lateBefore: lateBefore > earliestMs ? formatTime(lateBefore) : null,
    queries: queries.filter(({ operator }) => operator !== null).map(({ name }) => name),
  };
}
