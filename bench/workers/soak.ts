import { limits } from "../../core/protocol/limits.ts";
import { defaultTunables } from "../../core/protocol/tunables.ts";
import { Cache } from "../../runtime/cache/cache.ts";
import production from "../../workers/index.ts";
import { horizons } from "../soak/horizons.ts";

/** The production Worker, with all that expires kept for less time, and a route that reports the caches' estimated size. */

Object.assign(limits, { revisableMs: horizons.revisableMs });
Object.assign(defaultTunables, horizons.tunables);

const fetch: typeof production.fetch = (request, ...rest) =>
  new URL(request.url).pathname === "/cache-bytes"
    ? Promise.resolve(Response.json(Cache.bytes))
    : production.fetch(request, ...rest);

export * from "../../workers/index.ts";
export default { fetch };
