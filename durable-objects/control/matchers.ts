import { loadPenaltyMs, place } from "../../core/cost-space/solver.ts";
import type { CostSpace } from "../../core/cost-space/space.ts";
import type { Crew } from "../../core/matching/partitions.ts";
import type { Directory, Matching } from "../../core/protocol/directory.ts";
import { matcherName } from "../../core/protocol/names.ts";
import type { Host } from "../../core/protocol/regions.ts";
import { tuningOf } from "../../core/protocol/settings.ts";
import { leavesOf } from "../../core/tree/tree.ts";
import type { Caller } from "../port.ts";
import { demand, fanOut } from "./calls.ts";
import { directoryRegister } from "./registers.ts";

/** A stream's first matcher goes between its leaves and its first gateway, which wants only some of their readings. */
export function firstCrew(space: CostSpace, { tree, settings }: Directory, gateway: Host): Crew {
  const ends = [
    ...leavesOf(tree).map(({ host }) => ({ host, rate: 1 })),
    { host: gateway, rate: leavesOf(tree).length / 2 },
  ];
  const circuit = {
    pinned: new Map(ends.map(({ host }, index) => [index, host])),
    free: [-1],
    links: ends.map(({ rate }, index) => ({ from: index, to: -1, rate })),
  };
  const { replicas, placement } = tuningOf(settings);
  const { hosts } = place(space, circuit, { penaltyMs: (host) => loadPenaltyMs(space.loadOf(host), placement) });
  return space.hostsNear(hosts.get(-1)!, replicas > 0 ? 2 : 1);
}

/** Nobody is told: a leaf finds out when its matcher answers `gone`. Null if the stream is deleted. */
export async function changeMatching(
  caller: Caller,
  incarnation: string,
  change: (matching: Matching) => Matching,
): Promise<Directory | null> {
  const directory = await directoryRegister(caller, incarnation).update((current) => {
    if (!current || current.deleted) return current;
    const matching = change(current.matching);
    return matching === current.matching ? current : { ...current, version: current.version + 1, matching };
  });
  return directory?.deleted ? null : directory;
}

/**
 * Erases the matchers that have been replaced, so that no reading is matched against their outdated filters. `except`
 * is the caller, if it is one of them and has stopped of its own accord.
 */
export async function stopRetiring(
  caller: Caller,
  { incarnation, matching }: Directory,
  except?: number,
): Promise<void> {
  if (matching.retiring.length === 0) return;
  await fanOut(
    matching.retiring.filter(({ id }) => id !== except),
    (matcher) => demand(caller, "matcher", matcherName(incarnation, matcher), "erase", {}),
  );
  const stopped = new Set(matching.retiring.map(({ id }) => id));
  await changeMatching(caller, incarnation, (current) => {
    const retiring = current.retiring.filter(({ id }) => !stopped.has(id));
    return retiring.length < current.retiring.length ? { ...current, retiring } : current;
  });
}
