import { hostIn } from "../../core/protocol/names.ts";
import type { Host } from "../../core/protocol/regions.ts";
import { type Namespaces, stubOf } from "../../runtime/cloudflare/network.ts";

/** The gateways that have taken a socket since their host was last cut. No socket outlives the isolate. */
const gateways = new Set<string>();

export function recordSocketAt(gateway: string): void {
  gateways.add(gateway);
}

/** 1012 is "service restart", after which a client is expected to connect again. */
export function closeAsRegionDown(socket: WebSocket): void {
  if (socket.readyState === WebSocket.OPEN) socket.close(1012, "The region is down.");
}

/** Asks each gateway to close its sockets, since no other object may. `namespaces` must be the unwrapped ones. */
export async function closeSocketsIn(namespaces: Namespaces, host: Host): Promise<void> {
  const closing = [...gateways]
    .filter((name) => hostIn(name) === host)
    .map((name) => {
      gateways.delete(name);
      return (stubOf(namespaces, "gateway", name) as unknown as { closeSockets(): Promise<void> }).closeSockets();
    });
  // A gateway that fails here has crashed, which closes its sockets too.
  await Promise.allSettled(closing);
}
