import { Hono } from "hono";
import * as z from "zod";
import { Failure } from "../../cluster/errors.ts";
import { type Host, hosts } from "../../core/protocol/regions.ts";
import { requireAdmin } from "../http/auth/access.ts";
import { readJson } from "../http/body.ts";
import type { Edge } from "../http/context.ts";
import { checkParameters } from "../http/unknown-parameters.ts";
import { downHosts } from "./links.ts";
import { firstHints } from "./location-hints.ts";
import { closeSocketsIn } from "./sockets.ts";

const regionChange = z.strictObject(
  { down: z.boolean({ error: "must be true or false" }) },
  { error: 'The body must be {"down": true} or {"down": false}' },
);

const noParameters = checkParameters({});
const stateOf = (region: Host) => ({ region, down: downHosts.has(region) });

export const devRoutes = new Hono<Edge>()
  .use(requireAdmin)
  .get("/hints", noParameters, (context) => context.json({ hints: firstHints() }))
  .get("/regions", noParameters, (context) => context.json({ regions: hosts.map(stateOf) }))
  .put("/regions/:region", noParameters, async (context) => {
    const { down } = await readJson(context.req.raw, regionChange);
    const host = hostNamed(context.req.param("region"));
    if (down) {
      downHosts.add(host);
      await closeSocketsIn(context.env, host);
    } else {
      downHosts.delete(host);
    }
    return context.json({ region: host, down });
  });

function hostNamed(given: string): Host {
  const host = hosts.find((known) => known === given);
  if (host) return host;
  const message = `${JSON.stringify(given.slice(0, 80))} is not a hosting region. Those are ${hosts.join(", ")}.`;
  throw new Failure(404, "region_not_found", message);
}
