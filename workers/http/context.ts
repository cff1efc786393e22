import type { Context } from "hono";
import { Failure } from "../../cluster/errors.ts";
import { requireStream } from "../../control/streams/streams.ts";
import type { Credential } from "../../core/protocol/metadata/tokens.ts";
import { namePattern, nameRule } from "../../core/protocol/names.ts";
import { nearestRegion, type Region, regions } from "../../core/protocol/regions.ts";
import { cloudflareCaller, type Namespaces } from "../../runtime/cloudflare/network.ts";
import type { Caller } from "../../runtime/port.ts";

export interface Edge {
  /** Only `serve` binds DISK, which checks the data directory: workerd calls most disk faults "internal error". */
  Bindings: Namespaces & { ASSETS: Fetcher; DISK?: Fetcher; BRIDGENET_TOKEN?: string };
  /** Who sent the request. It is set once the token has been checked. */
  Variables: { bearer?: Credential | "admin" };
}

export type EdgeContext = Context<Edge>;

export function callerOf(context: EdgeContext): Caller {
  return cloudflareCaller(context.env);
}

/** Checks and returns `name`, which defaults to the route's `:name`. */
export function nameOf(context: EdgeContext, name = context.req.param("name") ?? ""): string {
  if (namePattern.test(name)) return name;
  throw new Failure(400, "invalid_name", `${JSON.stringify(name.slice(0, 80))} is not a name. A name is ${nameRule}.`);
}

/** The directory of the stream that the route names, and a caller for further calls. 404 if there is no such stream. */
export async function streamOf(context: EdgeContext) {
  const caller = callerOf(context);
  return { caller, directory: await requireStream(caller, nameOf(context)) };
}

export function nonEmptyParameters(context: EdgeContext): Record<string, string> {
  return Object.fromEntries(Object.entries(context.req.query()).filter(([, value]) => value !== ""));
}

/**
 * `named` is the token's region, or else `?region=`. `nearest` goes by the client's own location, which unlike its
 * Cloudflare data centre stays the same between retries.
 */
export function regionsOf(context: EdgeContext): { named: Region | undefined; nearest: Region } {
  const bearer = context.get("bearer");
  const given = (bearer === "admin" ? undefined : bearer?.region) ?? context.req.query("region");
  const named = regions.find((known) => known === given);
  if (given !== undefined && !named)
    throw new Failure(400, "invalid_parameter", `region must be one of ${regions.join(", ")}.`);
  const { latitude, longitude } = context.req.raw.cf ?? {};
  return { named, nearest: latitude && longitude ? nearestRegion(Number(latitude), Number(longitude)) : "enam" };
}

export function regionOf(context: EdgeContext): Region {
  const { named, nearest } = regionsOf(context);
  return named ?? nearest;
}
