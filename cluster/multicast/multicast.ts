import { estimateMs, origin } from "../../core/cost-space/coordinates/vivaldi.ts";
import type { Coordinate } from "../../core/cost-space/network-map.ts";
import type { CostSpace } from "../../core/cost-space/space.ts";
import { pickItems, sharesOf } from "../../core/multicast/shares.ts";
import { depthMax, splitList } from "../../core/multicast/split.ts";
import { sizes } from "../../core/protocol/limits.ts";
import type { Coordinates, Delivery, Item, ItemPick, Multicast, Reach } from "../../core/protocol/messages/delivery.ts";
import { type Envelope, messageFormat } from "../../core/protocol/messages/messages.ts";
import { done, unreachable } from "../../core/protocol/messages/reply.ts";
import { hostIn } from "../../core/protocol/names.ts";
import type { Host } from "../../core/protocol/regions.ts";
import { fanOut } from "../../runtime/calls.ts";
import { type Caller, callDeadlineMs, type Port } from "../../runtime/port.ts";

/**
 * Dynamic multicast, as in MEDYM: a message carries the list of gateways that its receiver must pass it on to, and each
 * hop splits that list among the next hops. The sending functions say which gateways were missed, for the origin to
 * retry.
 */

const withinHostMs = 2;
/** What a caller adds to its callee's budget, for the round trip. */
export const slackMs = 400;

/** A longer list makes a deeper tree, in which each level needs time for a second try. */
export function multicastBudgetMs(gateways: number, hopMs: number): number {
  const hops = 1 + Math.ceil(Math.log(Math.max(1, gateways)) / Math.log(sizes.fanOut));
  return Math.min(callDeadlineMs + hopMs, hopMs * hops);
}

/** A gateway that was missed may have a subscriber. */
const missing = (missed: string[]): Reach => ({ missed, unattended: missed.length === 0 });

export const reachOfAll = (parts: Reach[]): Reach => ({
  missed: parts.flatMap(({ missed }) => missed),
  unattended: parts.every(({ unattended }) => unattended),
});

/** Sends each gateway the items that it wants. An object has few connections, so Workers do the fan-out. */
export async function multicast(
  port: Port,
  space: CostSpace,
  items: Item[],
  wanted: ReadonlyMap<string, ItemPick[]>,
  budgetMs: number,
): Promise<Reach> {
  const coordinates = coordinatesFor([port.name, ...wanted.keys()], (host) => space.coordinateOf(host));
  const request = { items, shares: sharesOf(wanted), from: hostIn(port.name)!, coordinates, budgetMs };
  if (wanted.size <= 1) return spread(port, request);
  const perWorker = Math.max(sizes.fanOut, Math.ceil(request.shares.length / sizes.fanOut));
  const calls: Promise<Reach>[] = [];
  for (let from = 0; from < request.shares.length; from += perWorker) {
    const shares = request.shares.slice(from, from + perWorker);
    const call = port.call("multicast", "", "send", { ...request, shares }, budgetMs + slackMs);
    calls.push(call.then((reply) => (reply.ok ? reply : missing(shares.flatMap(({ gateways }) => gateways)))));
  }
  return reachOfAll(await Promise.all(calls));
}

/** The multicast Worker's handler. */
export async function receiveMulticast(caller: Caller, { format, request }: Envelope): Promise<unknown> {
  return format > messageFormat ? unreachable : { ...done, ...(await spread(caller, request as Multicast)) };
}

async function spread(caller: Caller, { items, shares, from, coordinates, budgetMs }: Multicast): Promise<Reach> {
  const endsAt = caller.now() + budgetMs;
  const reached = await fanOut(shares, ({ picks, gateways: list }) =>
    forwardDelivery(caller, from, {
      items: pickItems(items, picks),
      list,
      coordinates,
      depthLeft: depthMax,
      budgetMs: endsAt - caller.now(),
    }),
  );
  return reachOfAll(reached);
}

/**
 * Passes a delivery on to the gateways in its list. The first calls start before any await, so that the platform counts
 * their depth from this delivery and not from a later one.
 */
export async function forwardDelivery(caller: Caller, from: Host, delivery: Delivery): Promise<Reach> {
  const { items, list, coordinates, depthLeft, budgetMs } = delivery;
  if (list.length === 0 || budgetMs < slackMs / 4) return missing(list);
  const endsAt = caller.now() + budgetMs;
  const hosts = new Map(list.map((name) => [name, hostIn(name)!]));
  const roundTripMs = (one: Host, other: Host) =>
    one === other ? withinHostMs : estimateMs(coordinates[one] ?? origin, coordinates[other] ?? origin);
  const hops = splitList(list, {
    fromSender: (name) => roundTripMs(from, hosts.get(name)!),
    between: (one, other) => roundTripMs(hosts.get(one)!, hosts.get(other)!),
    depthLeft,
    ordered: true,
    random: () => caller.random(),
  });
  const reached = hops.map(async ({ next, rest }) => {
    // Some time is held back, to send to the rest of the list again if this hop fails.
    const deadlineMs = rest.length > 0 ? 0.6 * budgetMs : budgetMs;
    const onward = {
      items,
      list: rest,
      coordinates: coordinatesFor([next, ...rest], (host) => coordinates[host]),
      depthLeft: depthLeft - 1,
      budgetMs: Math.max(0.8 * deadlineMs, deadlineMs - slackMs),
    };
    const reply = await caller.call("gateway", next, "deliver", onward, deadlineMs);
    if (reply.ok) return reply;
    const again = { ...delivery, list: rest, budgetMs: endsAt - caller.now() };
    return reachOfAll([missing([next]), await forwardDelivery(caller, from, again)]);
  });
  return reachOfAll(await Promise.all(reached));
}

/** The coordinates of these objects' hosts. Empty if there is only one host. */
function coordinatesFor(names: string[], coordinateOf: (host: Host) => Coordinate | undefined): Coordinates {
  const hosts = [...new Set(names.map((name) => hostIn(name)!))];
  return hosts.length < 2 ? {} : Object.fromEntries(hosts.map((host) => [host, coordinateOf(host) ?? origin]));
}
