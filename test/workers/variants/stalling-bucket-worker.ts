/* The real Worker with a tiny archive. `PUT /stall` names a bucket call that is to hang, and `GET` says if one does. */
import { defaultTunables } from "../../../core/protocol/tunables.ts";
import worker from "../../../workers/index.ts";

export * from "../../../workers/index.ts";

Object.assign(defaultTunables, {
  segmentEntries: 2,
  segmentMs: 200,
  stableWithinMs: 200,
  compactAfterMs: 200,
  fileReadings: 100,
  taskReadings: 25,
});

/** The call of `method` on a key with this `ending` hangs, after `skip` others. With `done`, R2 has carried it out. */
let stall;
let stalledKey = null;
let isWrapped = false;

function wrap(bucketPrototype, method) {
  const real = bucketPrototype[method];
  bucketPrototype[method] = async function (key, ...rest) {
    if (stall?.method !== method || !key.endsWith(stall.ending) || stall.skip-- > 0)
      return real.call(this, key, ...rest);
    if (stall.done) await real.call(this, key, ...rest);
    stalledKey = key;
    await scheduler.wait(600_000);
  };
}

export default {
  ...worker,
  async fetch(request, env, context) {
    if (new URL(request.url).pathname !== "/stall") return worker.fetch(request, env, context);
    if (!isWrapped) for (const method of ["put", "get"]) wrap(Object.getPrototypeOf(env.BUCKET), method);
    isWrapped = true;
    if (request.method === "PUT") stall = await request.json();
    return Response.json({ stalledKey, isStored: stalledKey !== null && (await env.BUCKET.head(stalledKey)) !== null });
  },
};
