import { hex32 } from "../core/protocol/hash.ts";
import { sizes } from "../core/protocol/limits.ts";
import type { Caller } from "./port.ts";

/** No new attempt starts after this long. It must be well below the time for which a leaf remembers duplicates. */
const retryForMs = 15_000;
const attemptsMax = 8;

/** Repeats an attempt, with exponential backoff, while it is `unreachable`. */
export async function retrying<Reply extends { ok: boolean; code?: string }>(
  caller: Caller,
  attempt: () => Promise<Reply>,
): Promise<Reply> {
  const deadline = caller.now() + retryForMs;
  for (let count = 1; ; count++) {
    const reply = await attempt();
    if (reply.code !== "unreachable" || count === attemptsMax || caller.now() >= deadline) return reply;
    await caller.sleep(10 * 2 ** count * (1 + caller.random()));
  }
}

/** Like `Promise.all` over a map, with at most `sizes.fanOut` items under way at once. */
export async function fanOut<Item, Output>(
  items: readonly Item[],
  work: (item: Item) => Promise<Output>,
): Promise<Output[]> {
  const outputs: Output[] = [];
  let next = 0;
  const worker = async () => {
    for (let index = next++; index < items.length; index = next++) outputs[index] = await work(items[index]!);
  };
  await Promise.all(Array.from({ length: Math.min(sizes.fanOut, items.length) }, worker));
  return outputs;
}

/** 96 random bits, as hex. */
export function randomId(caller: Pick<Caller, "random">): string {
  const word = () => hex32(Math.floor(caller.random() * 2 ** 32));
  return word() + word() + word();
}
