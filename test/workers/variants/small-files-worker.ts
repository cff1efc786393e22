/* The real Worker, with an archive that makes files of a few readings. `/bucket/KEY` gets or deletes one. */
import { defaultTunables } from "../../../core/protocol/tunables.ts";
import worker from "../../../workers/index.ts";

export * from "../../../workers/index.ts";

Object.assign(defaultTunables, { segmentEntries: 1, compactAfterMs: 0, fileReadings: 10 });

export default {
  ...worker,
  async fetch(request, env, context) {
    const [, key] = new URL(request.url).pathname.split("/bucket/");
    if (!key) return worker.fetch(request, env, context);
    return new Response(request.method === "GET" ? (await env.BUCKET.get(key)).body : await env.BUCKET.delete(key));
  },
};
