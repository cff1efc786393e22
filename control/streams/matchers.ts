import { updateDirectory } from "../../cluster/registers/client.ts";
import { replicaHosts } from "../../core/cost-space/placement/replicas.ts";
import { loadPolicy, placeOne } from "../../core/cost-space/placement/solver.ts";
import type { CostSpace } from "../../core/cost-space/space.ts";
import {
  type MatcherHosts,
  matcherHostsOf,
  partitionOf,
  replacePartition,
} from "../../core/matching/partition/partitions.ts";
import { done } from "../../core/protocol/messages/reply.ts";
import type { Directory, MatcherId, Matching } from "../../core/protocol/metadata/directory.ts";
import { tuningOf } from "../../core/protocol/metadata/settings.ts";
import { matcherName } from "../../core/protocol/names.ts";
import type { Host } from "../../core/protocol/regions.ts";
import { leavesOf } from "../../core/tree/tree.ts";
import { fanOut } from "../../runtime/calls.ts";
import { type Caller, promptDeadlineMs } from "../../runtime/port.ts";

/** A stream's first matcher goes between its leaves and its first gateway, which wants only some of their readings. */
export function firstMatcherHosts(space: CostSpace, { tree, settings }: Directory, gateway: Host): MatcherHosts {
  const pins = [
    ...leavesOf(tree).map(({ host }) => ({ location: host, rate: 1 })),
    { location: gateway, rate: leavesOf(tree).length / 2 },
  ];
  const { replicas, placement } = tuningOf(settings);
  const host = placeOne(space, pins, loadPolicy(space, placement));
  return space.hostsNear(host, replicas > 0 ? 2 : 1);
}

/** Notifies nobody: a leaf finds out when its matcher answers `gone`. Null if the stream is deleted. */
export function changeMatching(
  caller: Caller,
  incarnation: string,
  change: (matching: Matching) => Matching,
): Promise<Directory | null> {
  return updateDirectory(caller, incarnation, (current) => {
    const matching = change(current.matching);
    return matching === current.matching ? current : { ...current, version: current.version + 1, matching };
  });
}

/** Replaces the partition of a matcher that does not answer, moving that matcher to the nearest host without one. */
export function replaceMatcher(caller: Caller, space: CostSpace, incarnation: string, failed: MatcherId) {
  return changeMatching(caller, incarnation, (matching) => {
    const hosts = matcherHostsOf(partitionOf(matching.space, failed.id) ?? []);
    const down = new Set([failed.host, ...matching.retiring.filter(({ silent }) => silent).map(({ host }) => host)]);
    const kept = hosts.filter((host) => host !== failed.host);
    const instead = replicaHosts(space, failed.host, "near").find((host) => !down.has(host) && !kept.includes(host));
    const changed = replacePartition(matching, failed.id, instead === undefined ? hosts : [...kept, instead]);
    if (changed === matching) return matching;
    return {
      ...changed,
      retiring: changed.retiring.map((matcher) => (matcher.id === failed.id ? { ...matcher, silent: true } : matcher)),
    };
  });
}

/**
 * Erases the matchers that have been replaced, so that no reading is matched against their outdated filters. `except`
 * is the caller's id, if it is such a matcher and has stopped itself. False if any is unreachable.
 */
export async function stopRetiring(
  caller: Caller,
  { incarnation, matching }: Directory,
  except?: number,
): Promise<boolean> {
  const erased = await fanOut(matching.retiring, async (matcher) => {
    const reply =
      matcher.id === except
        ? done
        : await caller.call("matcher", matcherName(incarnation, matcher), "erase", {}, promptDeadlineMs);
    return reply.ok ? [matcher.id] : [];
  });
  const stopped = new Set(erased.flat());
  if (stopped.size > 0) {
    await changeMatching(caller, incarnation, (current) => {
      const retiring = current.retiring.filter(({ id }) => !stopped.has(id));
      return retiring.length < current.retiring.length ? { ...current, retiring } : current;
    });
  }
  return stopped.size === matching.retiring.length;
}
