import { bodyMaker } from "./bodies.ts";
import { whole } from "./figures.ts";
import { fanOutSides } from "./nats/fan-out.ts";
import { compare, type Side } from "./rounds.ts";
import { withSubscribers } from "./subscribers.ts";
import { startBridgenet, startServer, type Target } from "./targets.ts";

export const crowd = 1000;
/** The server always has work, and yet no two POSTs wait together, which bridgenet would send as one frame. */
const underWay = 2;

async function startBareObject(): Promise<Target> {
  const { url, call, busyMs, stop } = await startServer({
    worker: { main: "bench/workers/broadcast.ts", objects: { ROOM: "Room" } },
  });
  const post = async (body: Buffer) => void (await call("POST", "/", body));
  return withSubscribers({ url, busyMs, post, finish: stop }, crowd);
}

function compareWith(rivals: Side[], perPost: number): Promise<void> {
  return compare({
    title: `${whole(crowd)} sockets on one stream: POSTs of ${whole(perPost)} readings as NDJSON`,
    own: { label: "bridgenet", start: async () => withSubscribers(await startBridgenet(), crowd) },
    rivals,
    makeBody: bodyMaker("NDJSON", perPost),
    underWay,
    sockets: crowd,
  });
}

export function compareFanOut(): Promise<void> {
  return compareWith(fanOutSides(crowd, 1.5), Number(process.env.BENCH_POST ?? 1000));
}

/** How near a gateway comes to what workerd can send at all. */
export async function compareFrames(): Promise<void> {
  for (const perPost of [10, 100, 1000]) await compareWith([{ label: "bare object", start: startBareObject }], perPost);
}
