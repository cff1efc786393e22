import { bodyMaker } from "./harness/bodies.ts";
import { whole } from "./harness/figures.ts";
import { compare, type Side } from "./harness/rounds.ts";
import { withSubscribers } from "./harness/subscribers.ts";
import { connections, startBridgenet, startServer, type Target } from "./harness/targets.ts";
import { fanOutSides } from "./nats/fan-out.ts";

export const crowd = 1000;

async function startBareObject(): Promise<Target> {
  const { url, call, busyMs, stop } = await startServer({
    worker: { main: "bench/workers/broadcast.ts", objects: { ROOM: "Room" } },
  });
  const post = async (body: Buffer) => void (await call("POST", "/", body));
  return withSubscribers({ url, busyMs, post, finish: stop }, crowd);
}

function compareWith(rivals: Side[], perPost: number, underWay: number): Promise<void> {
  return compare({
    title: `${whole(crowd)} sockets on one stream: POSTs of ${whole(perPost)} readings as NDJSON, ${underWay} under way`,
    own: { label: "bridgenet", start: async () => withSubscribers(await startBridgenet(), crowd) },
    rivals,
    makeBody: bodyMaker("NDJSON", perPost),
    underWay,
    sockets: crowd,
  });
}

export async function compareFanOut(): Promise<void> {
  const sides = fanOutSides(crowd, 1.5);
  // Each body under way may be buffered once for every socket.
  await compareWith(sides, 1000, 4);
  await compareWith(sides.slice(0, 1), 100, connections);
}

/** Compares a gateway with the fastest that workerd can send frames at all. */
export async function compareFrames(): Promise<void> {
  const bare = { label: "bare object", start: startBareObject };
  // With more under way, bridgenet would send several POSTs as one frame.
  for (const perPost of [10, 100, 1000]) await compareWith([bare], perPost, 2);
}
