/**
 * How a cell splits, and with whom it merges: complementary stream clustering (Gu, Wen and Yu, "BridgeNet", III-B).
 *
 * The paper wants streams that peak at different times to share a cell, so that each cell's load is smooth. Its
 * k-means on correlations need not converge, is undefined for a constant stream, and does not balance the halves.
 * So this minimises ‖A − B‖² instead, A and B being the halves' loads epoch by epoch. As A + B is fixed, that is the
 * same as minimising the halves' summed variance plus half the square of the gap between their means.
 */

import { addTo, covariance, dot, sum } from "./series.ts";
import { meanLoad, shouldMerge } from "./triggers.ts";

export interface Halves {
  /** The indexes of the members that go to the second half, ascending. */
  second: number[];
  /** The heavier half's share of the load or, if there is no load, of the members. */
  heavierShare: number;
}

interface Member {
  readonly index: number;
  readonly history: Float64Array;
  readonly load: number;
  /** ‖history‖². */
  readonly energy: number;
  /** The sign of the member's history in A − B. */
  side: typeof FIRST | typeof SECOND;
}

const FIRST = 1;
const SECOND = -1;

/** A relative difference this small is rounding error, and is treated as a tie. */
const tolerance = 1e-9;
/** Bounds the time of a split. The search nearly always converges much sooner. */
const passesMax = 32;

/**
 * Divides members in two by their load histories (the paper's signatures), which are equally long and never negative.
 * With two or more members, neither half is empty. The same histories always give the same halves.
 */
export function cluster(histories: readonly Float64Array[]): Halves {
  if (histories.length < 2) return { second: [], heavierShare: 1 };
  const members = histories.map(
    (history, index): Member => ({
      index,
      history,
      load: sum(history),
      energy: dot(history, history),
      side: FIRST,
    }),
  );
  const busy = members.filter(({ energy }) => energy > 0).sort((left, right) => right.energy - left.energy);
  const idle = members.filter(({ energy }) => energy === 0);

  const difference = new Float64Array(histories[0]!.length);
  place(busy, difference);
  for (let pass = 0; pass < passesMax; pass++) if (!improve(busy, difference)) break;
  deal(idle, busy);

  const second = members.filter(({ side }) => side === SECOND);
  const share = busy.length > 0 ? loadOf(second) / loadOf(members) : second.length / members.length;
  return { second: second.map(({ index }) => index), heavierShare: Math.max(share, 1 - share) };
}

/**
 * The index of the sibling to merge with: among those light enough, the one with the least covariance with this cell,
 * and the lighter on a tie. The paper's correlation would let a tiny sibling count for as much as a large one.
 */
export function mostComplementary(own: Float64Array, others: readonly Float64Array[]): number | undefined {
  const candidates = others.flatMap((other, index) =>
    shouldMerge(addTo(own.slice(), other))
      ? [{ index, covariance: covariance(own, other), load: meanLoad(other) }]
      : [],
  );
  const least = Math.min(...candidates.map((candidate) => candidate.covariance));
  const equals = candidates.filter((candidate) => candidate.covariance <= least + tolerance);
  return equals.sort((left, right) => left.load - right.load)[0]?.index;
}

/** Gives each member in turn to the half that it overlaps less, or on a tie to the lighter half. */
function place(members: readonly Member[], difference: Float64Array): void {
  for (const member of members) {
    const overlap = dot(difference, member.history);
    const lean = Math.abs(overlap) > tolerance * member.energy ? overlap : sum(difference);
    member.side = lean > 0 ? SECOND : FIRST;
    addTo(difference, member.history, member.side);
  }
}

/** Moves each member whose move shrinks the difference, and says whether any did. Emptying a half never does. */
function improve(members: readonly Member[], difference: Float64Array): boolean {
  let moved = false;
  for (const member of members) {
    // A move takes ‖d‖² to ‖d − 2·side·s‖², which is less by 4·(side·d·s − ‖s‖²).
    if (member.side * dot(difference, member.history) <= (1 + tolerance) * member.energy) continue;
    member.side = member.side === FIRST ? SECOND : FIRST;
    addTo(difference, member.history, 2 * member.side);
    moved = true;
  }
  return moved;
}

/** Idle members may become busy, so each half gets as many. An odd one goes to the half with fewer busy members. */
function deal(idle: readonly Member[], busy: readonly Member[]): void {
  const surplus = busy.reduce((total, { side }) => total + side, 0);
  for (const [turn, member] of idle.entries()) member.side = turn % 2 === (surplus > 0 ? 0 : 1) ? SECOND : FIRST;
}

function loadOf(members: readonly Member[]): number {
  return members.reduce((total, { load }) => total + load, 0);
}
