import type { Host } from "../../../../core/protocol/regions.ts";
import { bucketOf, reassign, slotOf } from "../../../../core/tree/slots.ts";
import { initialTree, rootId, type Tree } from "../../../../core/tree/tree.ts";
import { least } from "../../support/least.ts";
import { sum } from "../../support/statistics.ts";
import { rateOf, type Session, type Source } from "../workload.ts";
import type { World } from "../world.ts";

/**
 * Builds a tree for each session, knowing every round trip and every source's mean rate. The leaves are evenly loaded.
 * Each has a core to itself, on the host that gives its readings the shortest path to the rendezvous.
 */
export function staticTrees(world: World, sessions: readonly Session[], leaves: number): Tree[] {
  const taken = new Map<Host, number>();
  return sessions.map(({ home, sources }) => {
    const start = initialTree(home);
    let { owners } = start;
    const cells = groupsOf(world, sources, leaves).map((group, index) => {
      const id = index + 1;
      const free = world.hosts.filter((host) => (taken.get(host) ?? 0) < world.coresOf(host));
      // A sender waits for the round trip to the leaf. A consumer waits for the trip to the leaf and on to the
      // rendezvous.
      const wayMs = (host: Host) =>
        sum(group.map((source) => 2 * world.roundTripMs(source.host, host) + world.roundTripMs(host, home)));
      const host = least(free, wayMs);
      taken.set(host, (taken.get(host) ?? 0) + 1);
      const slots = group.map((source) => slotOf(world.regionOf(source.host), bucketOf(source.name)));
      owners = reassign(owners, slots, id);
      return { id, parent: rootId, level: 0, host };
    });
    return { ...start, cells, owners, nextId: cells.length + 1 };
  });
}

/** Bisects the sources recursively, across the line between the two that are farthest apart. */
function groupsOf(world: World, sources: Source[], count: number): Source[][] {
  if (count === 1) return [sources];
  const apartMs = (one: Source, other: Source) => world.roundTripMs(one.host, other.host);
  const pairs = sources.flatMap((one) => sources.map((other) => [one, other] as const));
  const [west, east] = least(pairs, (pair) => -apartMs(...pair));
  const eastness = (source: Source) => apartMs(source, west) - apartMs(source, east);
  const sorted = sources.toSorted((left, right) => eastness(left) - eastness(right));
  const western = count >> 1;
  const share = (rateOf(sources) * western) / count;
  const cuts = [...sorted.keys()].filter((cut) => cut >= western && sorted.length - cut >= count - western);
  const cut = least(cuts, (cut) => Math.abs(rateOf(sorted.slice(0, cut)) - share));
  return [...groupsOf(world, sorted.slice(0, cut), western), ...groupsOf(world, sorted.slice(cut), count - western)];
}
