import type { Matching, Partition } from "../../protocol/metadata/directory.ts";
import type { Host } from "../../protocol/regions.ts";
import { type Cut, type KdTree, mergeParts, partsOf, replacePart, siblingOf } from "./kd-tree.ts";

/* Changes to a stream's matchers. Each returns its argument if it no longer applies. */

export const noMatching: Matching = { space: null, nextId: 1, retiring: [] };

/** The hosts of a new partition's matchers. Those on one host share its load; others are spares or serve nearby. */
export type MatcherHosts = Host[];

export const matcherHostsOf = (partition: Partition): MatcherHosts => partition.map(({ host }) => host);

export function partitionOf(space: KdTree<Partition> | null, matcher: number): Partition | undefined {
  return space ? partsOf(space).find((partition) => partition.some(({ id }) => id === matcher)) : undefined;
}

export function startMatching(matching: Matching, hosts: MatcherHosts): Matching {
  return matching.space ? matching : withNewPartitions(matching, [], hosts, (newPart) => newPart());
}

export function stopMatching(matching: Matching): Matching {
  const { space, retiring } = matching;
  return space ? { ...matching, space: null, retiring: [...retiring, ...partsOf(space).flat()] } : matching;
}

/** Gives the partition of `matcher` new matchers on `hosts`. With a cut, it also splits the partition in two. */
export function replacePartition(matching: Matching, matcher: number, hosts: MatcherHosts, cut?: Cut): Matching {
  const old = partitionOf(matching.space, matcher);
  if (!old) return matching;
  return withNewPartitions(matching, [old], hosts, (newPart) =>
    replacePart(matching.space!, old, cut ? { cut, below: newPart(), above: newPart() } : newPart()),
  );
}

export function mergePartitions(matching: Matching, matcher: number, other: number, hosts: MatcherHosts): Matching {
  const [one, two] = [partitionOf(matching.space, matcher), partitionOf(matching.space, other)];
  if (!one || !two || siblingOf(matching.space!, one) !== two) return matching;
  return withNewPartitions(matching, [one, two], hosts, (newPart) => mergeParts(matching.space!, one, newPart().part));
}

function withNewPartitions(
  matching: Matching,
  replaced: Partition[],
  hosts: MatcherHosts,
  build: (newPart: () => { part: Partition }) => KdTree<Partition>,
): Matching {
  let { nextId } = matching;
  const space = build(() => ({ part: hosts.map((host) => ({ id: nextId++, host })) }));
  return { space, nextId, retiring: [...matching.retiring, ...replaced.flat()] };
}
