import { rounds } from "../harness/rounds.ts";
import { timed } from "./store.ts";

type Work = () => Promise<unknown>;

/** Times two pieces of work in alternation, after one untimed run of each. Returns each one's times in ms. */
export async function inTurns(first: Work, second: Work, count = rounds): Promise<[number[], number[]]> {
  await first();
  await second();
  const times: [number[], number[]] = [[], []];
  for (let round = 0; round < count; round++) {
    times[0].push(await timed(first));
    times[1].push(await timed(second));
  }
  return times;
}
