import type { Matching, Partition } from "../protocol/directory.ts";
import type { Host } from "../protocol/regions.ts";
import { type Cut, mergeParts, partsOf, replacePart, type Space, siblingOf } from "./space.ts";

/* Changes to a stream's matchers. Each returns its argument if it no longer applies. */

export const noMatching: Matching = { space: null, nextId: 1, retiring: [] };

/** The hosts of a new partition's matchers. Those on one host share its load; those on others are spares, or nearer. */
export type Crew = Host[];

export const crewOf = (partition: Partition): Crew => partition.map(({ host }) => host);

export function partitionOf(space: Space<Partition> | null, matcher: number): Partition | undefined {
  return space ? partsOf(space).find((partition) => partition.some(({ id }) => id === matcher)) : undefined;
}

export function startMatching(matching: Matching, crew: Crew): Matching {
  return matching.space ? matching : succeed(matching, [], crew, (fresh) => ({ part: fresh() }));
}

export function stopMatching(matching: Matching): Matching {
  const { space, retiring } = matching;
  return space ? { ...matching, space: null, retiring: [...retiring, ...partsOf(space).flat()] } : matching;
}

/** Gives the partition of `matcher` another crew and, with a cut, makes two of it. */
export function replacePartition(matching: Matching, matcher: number, crew: Crew, cut?: Cut): Matching {
  const old = partitionOf(matching.space, matcher);
  if (!old) return matching;
  return succeed(matching, [old], crew, (fresh) =>
    replacePart(
      matching.space!,
      old,
      cut ? { cut, below: { part: fresh() }, above: { part: fresh() } } : { part: fresh() },
    ),
  );
}

export function mergePartitions(matching: Matching, matcher: number, other: number, crew: Crew): Matching {
  const [one, two] = [partitionOf(matching.space, matcher), partitionOf(matching.space, other)];
  if (!one || !two || siblingOf(matching.space!, one) !== two) return matching;
  return succeed(matching, [one, two], crew, (fresh) => mergeParts(matching.space!, one, fresh()));
}

function succeed(
  matching: Matching,
  replaced: Partition[],
  crew: Crew,
  build: (fresh: () => Partition) => Space<Partition>,
): Matching {
  let { nextId } = matching;
  const space = build(() => crew.map((host) => ({ id: nextId++, host })));
  return { space, nextId, retiring: [...matching.retiring, ...replaced.flat()] };
}
