/**
 * Which destinations become next hops. The paper gives no method, so this treats it as facility location: add, one at
 * a time, the candidate that most lowers the sum of what the destinations pay, while that is worth another link.
 */
import { type List, type Relay, relayAt, sharedWeight } from "./relay.ts";

export const hopsMax = 6;
const sampleMax = 24;

/**
 * What a hop must save, as a share of its distance from the sender. Above 0, so that a far cluster gets one hop and
 * not six. Below 1 − `sharedWeight`, so that a destination with no relay nearer than the sender gets a direct link.
 */
const openingWeight = 0.25;

/** Returns enough relays to take the whole list, within both `subtreeMax` and the order. */
export function chooseRelays<Node>(list: List<Node>): Relay[] {
  const { nodes, direct, subtreeMax, routing } = list;
  const needed = Math.ceil(nodes.length / subtreeMax);
  const allowed = Math.min(nodes.length, Math.max(hopsMax, needed));
  const candidates = new Map(sample(list).map((index) => [index, relayAt(list, index)]));
  // Until a relay claims it, a destination pays more than going out to the farthest one and back past the sender.
  const paid = new Float64Array(nodes.length).fill(3 * direct.reduce((most, one) => Math.max(most, one)));
  const chosen = new Map<number, Relay>();

  while (chosen.size < allowed) {
    // In order, whatever precedes a hop must fit under the other hops. So the first hop is the first destination.
    const last = Math.min(nodes.length - 1, routing.ordered ? chosen.size * subtreeMax : Infinity);
    const neediest = worstServed(direct, paid, chosen, last);
    let best = candidates.get(neediest) ?? relayAt(list, neediest);
    let bestGain = -Infinity;
    candidates.set(neediest, best);
    for (const relay of candidates.values()) {
      if (relay.index > last) continue;
      const gain = saving(relay, paid) - openingWeight * direct[relay.index]!;
      if (gain > bestGain || (gain === bestGain && relay.index < best.index)) [best, bestGain] = [relay, gain];
    }
    // A hop that neither gains nor loses is still added: it makes the tree shallower.
    if (bestGain < 0 && chosen.size >= needed) break;
    candidates.delete(best.index);
    chosen.set(best.index, best);
    claim(best, paid, subtreeMax);
  }
  return [...chosen.values()];
}

/** In order, the head of the list, since those can take the most. Otherwise evenly spaced, from a random start. */
function sample<Node>({ nodes, routing }: List<Node>): number[] {
  const count = Math.min(nodes.length, sampleMax);
  const stride = routing.ordered ? 1 : nodes.length / count;
  const start = Math.floor(routing.random() * stride);
  return Array.from({ length: count }, (_, turn) => start + Math.floor(turn * stride));
}

/**
 * The destination up to `last` that gains most by being a hop itself; of equals, the earliest. As a candidate it
 * stands for a cluster that the sample missed.
 */
function worstServed(direct: readonly number[], paid: Float64Array, chosen: Map<number, Relay>, last: number): number {
  let worst = -1;
  let most = -Infinity;
  for (let index = 0; index <= last; index++) {
    const gain = paid[index]! - (sharedWeight + openingWeight) * direct[index]!;
    if ((worst === -1 || gain > most) && !chosen.has(index)) {
      worst = index;
      most = gain;
    }
  }
  return worst;
}

function saving({ first, prices }: Relay, paid: Float64Array): number {
  let twice = 0;
  for (let index = first; index < paid.length; index++) {
    const saved = paid[index]! - prices[index]!;
    // 2·max(saved, 0), without a branch that the processor could not predict.
    twice += saved + Math.abs(saved);
  }
  return twice / 2;
}

/** Lowers what is paid by those who gain most from a relay. Any that do not fit go on asking for another. */
function claim({ first, prices }: Relay, paid: Float64Array, subtreeMax: number): void {
  const saved = (index: number) => paid[index]! - prices[index]!;
  const gainers: number[] = [];
  for (let index = first; index < paid.length; index++) if (saved(index) > 0) gainers.push(index);
  if (gainers.length > subtreeMax) gainers.sort((left, right) => saved(right) - saved(left)).splice(subtreeMax);
  for (const index of gainers) paid[index] = prices[index]!;
}
