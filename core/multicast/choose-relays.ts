/**
 * Chooses which destinations become next hops. The MEDYM paper gives no method, so this is greedy facility location:
 * keep adding the candidate that most lowers the destinations' total price, while the saving is worth another link.
 */
import { type DestinationList, type Relay, relayAt, sharedWeight } from "./relay.ts";

export const hopsMax = 6;
const sampleMax = 24;
const panelSize = 128;

/**
 * What a hop must save, as a share of its distance from the sender. Above 0, so that a far cluster gets one hop and
 * not six. Below 1 − `sharedWeight`, so that a destination with no relay nearer than the sender gets a direct link.
 */
const openingWeight = 0.25;

interface Candidate {
  readonly relay: Relay;
  /** As last computed. Prices paid only fall, so this is an upper bound on the current gain. */
  gain: number;
}

/** Returns enough relays to serve the whole list, respecting both `subtreeMax` and the order. */
export function chooseRelays<Node>(list: DestinationList<Node>): Relay[] {
  const { nodes, direct, subtreeMax, routing } = list;
  const needed = Math.ceil(nodes.length / subtreeMax);
  const allowed = Math.min(nodes.length, Math.max(hopsMax, needed));
  const candidates = new Map(shortlist(list).map((index) => [index, candidateAt(list, index)]));
  // Until a relay claims it, a destination pays more than going out to the farthest one and back past the sender.
  const paid = new Float64Array(nodes.length).fill(3 * direct.reduce((most, one) => Math.max(most, one)));
  const chosen = new Map<number, Relay>();

  while (chosen.size < allowed) {
    // In an ordered list, all that precedes a hop must fit under earlier hops. So the first hop is destination 0.
    const last = Math.min(nodes.length - 1, routing.ordered ? chosen.size * subtreeMax : Infinity);
    const worst = worstServed(direct, paid, chosen, last);
    if (!candidates.has(worst)) candidates.set(worst, candidateAt(list, worst));
    const eligible = [...candidates.values()].filter(({ relay }) => relay.index <= last);
    const { relay, gain } = bestOf(eligible, direct, paid);
    // A hop that neither gains nor loses is still added: it makes the tree shallower.
    if (gain < 0 && chosen.size >= needed) break;
    candidates.delete(relay.index);
    chosen.set(relay.index, relay);
    claim(relay, paid, subtreeMax);
  }
  return [...chosen.values()];
}

/** The indexes of the initial candidates. */
function shortlist<Node>(list: DestinationList<Node>): number[] {
  const { nodes, direct, subtreeMax, routing } = list;
  // In an ordered list, the earliest destinations can serve the most others.
  if (routing.ordered) return nodes.slice(0, sampleMax).map((_, index) => index);
  if (nodes.length <= 2 * panelSize) return spaced(nodes.length, sampleMax, routing.random());
  // Pricing a sample against a long list is slow, so the candidates are the relays chosen for a subset of the list.
  const panel = spaced(nodes.length, panelSize, routing.random());
  return chooseRelays({
    nodes: panel.map((index) => nodes[index]!),
    direct: panel.map((index) => direct[index]!),
    subtreeMax: Math.ceil((subtreeMax * panelSize) / nodes.length),
    routing,
  }).map(({ index }) => panel[index]!);
}

/** Up to `most` evenly spaced indexes below `length`. `phase`, in [0, 1), says where they start. */
function spaced(length: number, most: number, phase: number): number[] {
  const count = Math.min(length, most);
  const stride = length / count;
  const start = Math.floor(phase * Math.floor(stride));
  return Array.from({ length: count }, (_, turn) => start + Math.floor(turn * stride));
}

/**
 * The destination up to `last` that gains most by being a hop itself; ties go to the earliest. Making it a candidate
 * covers any cluster that the sample missed.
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

function candidateAt<Node>(list: DestinationList<Node>, index: number): Candidate {
  return { relay: relayAt(list, index), gain: Infinity };
}

/** The candidate that gains most; ties go to the earliest. A gain is recomputed only if it could win. */
function bestOf(candidates: Candidate[], direct: readonly number[], paid: Float64Array): Candidate {
  candidates.sort((left, right) => right.gain - left.gain);
  let best = candidates[0]!;
  for (const candidate of candidates) {
    if (candidate.gain < best.gain) break;
    const { relay } = candidate;
    candidate.gain = saving(relay, paid) - openingWeight * direct[relay.index]!;
    if (candidate.gain > best.gain || (candidate.gain === best.gain && relay.index < best.relay.index))
      best = candidate;
  }
  return best;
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

/** Lowers the price paid by the destinations that gain most from a relay, as many as fit in its subtree. */
function claim({ first, prices }: Relay, paid: Float64Array, subtreeMax: number): void {
  const gainers: number[] = [];
  const allFit = paid.length - first <= subtreeMax;
  for (let index = first; index < paid.length; index++) {
    if (allFit) paid[index] = Math.min(paid[index]!, prices[index]!);
    else if (prices[index]! < paid[index]!) gainers.push(index);
  }
  if (gainers.length > subtreeMax) {
    const saved = (index: number) => paid[index]! - prices[index]!;
    gainers.sort((left, right) => saved(right) - saved(left)).splice(subtreeMax);
  }
  for (const index of gainers) paid[index] = prices[index]!;
}
