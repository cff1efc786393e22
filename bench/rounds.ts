import { spread, whole } from "./figures.ts";
import { load, type Target } from "./targets.ts";

const rounds = 5;
const usualRoundMs = 3000;
export const runMs = rounds * usualRoundMs;

type Pair<Item> = readonly [Item, Item];

/**
 * Loads two targets in turn, since rates drift on shared cores, and then finishes them. Returns each one's readings a
 * second, by round.
 */
export async function alternate(
  targets: Pair<Target>,
  makeBody: () => Buffer,
  roundMs = usualRoundMs,
): Promise<Pair<number[]>> {
  const rates: Pair<number[]> = [[], []];
  const turn = async (target: Target, durationMs: number) => {
    const rate = await load(target, makeBody, durationMs);
    await target.rest?.();
    return rate;
  };
  try {
    for (const target of targets) await turn(target, 2 * usualRoundMs);
    for (let round = 0; round < rounds; round++) {
      for (const side of round % 2 === 0 ? [0, 1] : [1, 0]) rates[side]!.push(await turn(targets[side]!, roundMs));
    }
  } finally {
    await Promise.all(targets.map((target) => target.finish()));
  }
  return rates;
}

export function printRates(labels: Pair<string>, rates: Pair<number[]>): void {
  const ratios = rates[1].map((rate, round) => rate / rates[0][round]!);
  const width = Math.max(...labels.map(({ length }) => length));
  console.log(`  readings a second, as the median (least–most) of ${rounds} rounds`);
  for (const [side, label] of labels.entries()) console.log(`  ${label.padEnd(width)}  ${spread(rates[side]!, whole)}`);
  console.log(`  ${"ratio".padEnd(width)}  ${spread(ratios, (ratio) => ratio.toFixed(2))}`);
}
