import { type List, type Relay, relayAt, sharedWeight } from "./relay.ts";

export const hopsMax = 6;
const candidatesMax = 24;
const openingWeight = 0.25;

export function chooseRelays<Node>(list: List<Node>): Relay[] {
  const { nodes, direct, subtreeMax, routing } = list;
  const needed = Math.ceil(nodes.length / subtreeMax);
  const candidates = new Map(sample(list).map((index) => [index, relayAt(list, index)]));
  const paid = new Float64Array(nodes.length).fill(3 * direct.reduce((most, one) => Math.max(most, one)) + 1);
  const chosen: Relay[] = [];
  const taken = new Uint8Array(nodes.length);
  while (chosen.length < Math.min(nodes.length, Math.max(hopsMax, needed))) {
    const last = routing.ordered ? Math.min(nodes.length - 1, chosen.length * subtreeMax) : nodes.length - 1;
    let worst = -1;
    let worstGain = -Infinity;
    for (let index = 0; index <= last; index++) {
      const gain = paid[index]! - (sharedWeight + openingWeight) * direct[index]!;
      if (!taken[index] && (worst < 0 || gain > worstGain)) [worst, worstGain] = [index, gain];
    }
    if (!candidates.has(worst)) candidates.set(worst, relayAt(list, worst));
    let best = candidates.get(worst)!;
    let bestGain = -Infinity;
    for (const relay of candidates.values()) {
      if (relay.index > last) continue;
      const gain = saving(relay.prices, paid) - openingWeight * direct[relay.index]!;
      if (gain > bestGain || (gain === bestGain && relay.index < best.index)) [best, bestGain] = [relay, gain];
    }
    if (bestGain < 0 && chosen.length >= needed) break;
    chosen.push(best);
    taken[best.index] = 1;
    candidates.delete(best.index);
    claim(best, paid, subtreeMax);
  }
  return chosen;
}

function sample<Node>({ nodes, routing }: List<Node>): number[] {
  const count = Math.min(nodes.length, candidatesMax);
  const stride = routing.ordered ? 1 : nodes.length / count;
  const start = routing.ordered ? 0 : routing.random();
  return Array.from({ length: count }, (_, turn) => Math.min(nodes.length - 1, Math.floor((start + turn) * stride)));
}

function saving(prices: Float64Array, paid: Float64Array): number {
  let total = 0;
  for (let index = 0; index < paid.length; index++) {
    const saved = paid[index]! - prices[index]!;
    if (saved > 0) total += saved;
  }
  return total;
}

function claim({ prices }: Relay, paid: Float64Array, most: number): void {
  const gainers: number[] = [];
  for (let index = 0; index < paid.length; index++) if (prices[index]! < paid[index]!) gainers.push(index);
  if (gainers.length > most)
    gainers.sort((left, right) => paid[right]! - prices[right]! - (paid[left]! - prices[left]!));
  for (const index of gainers.slice(0, most)) paid[index] = prices[index]!;
}
