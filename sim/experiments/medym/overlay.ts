import { cloudflareGeography } from "../../../core/cost-space/cloudflare-geography.ts";
import { CostSpace } from "../../../core/cost-space/space.ts";
import { sizes } from "../../../core/protocol/limits.ts";
import { hostIn } from "../../../core/protocol/names.ts";
import type { Host } from "../../../core/protocol/regions.ts";

const roundTripMs = (from: Host, to: Host) => CostSpace.of(cloudflareGeography.seed).roundTripMs(from, to);

/**
 * A spanning tree of least latency, with as few links between hosts as possible. Each host's servers form a balanced
 * tree with the fan-out of a destination list, and the roots of those trees form a minimum spanning tree.
 */
export class Overlay {
  readonly #neighbours = new Map<string, string[]>();
  readonly #byHost = new Map<Host, string[]>();

  /** The earlier a server is listed, the nearer it is to its host's root. */
  constructor(servers: readonly string[]) {
    for (const server of servers) {
      const host = hostIn(server)!;
      const local = this.#byHost.get(host) ?? [];
      this.#byHost.set(host, local);
      this.#neighbours.set(server, []);
      if (local.length > 0) this.#link(server, local[Math.floor((local.length - 1) / sizes.fanOut)]!);
      local.push(server);
    }
    const outside = [...this.#byHost.values()].map(([head]) => head!);
    for (const inside = outside.splice(0, 1); outside.length > 0; ) {
      const [shortest] = inside
        .flatMap((from) => outside.map((to) => ({ from, to, latencyMs: roundTripMs(hostIn(from)!, hostIn(to)!) })))
        .sort((left, right) => left.latencyMs - right.latencyMs);
      this.#link(shortest!.from, shortest!.to);
      inside.push(...outside.splice(outside.indexOf(shortest!.to), 1));
    }
  }

  /**
   * Returns the server itself if it is in the tree, or else the nearest host's root. Undefined if the tree is empty.
   */
  entryFor(server: string): string | undefined {
    if (this.#neighbours.has(server)) return server;
    const distance = (host: Host) => roundTripMs(hostIn(server)!, host);
    const [nearest] = [...this.#byHost].sort(([left], [right]) => distance(left) - distance(right));
    return nearest?.[1][0];
  }

  /** Returns every link, directed away from `start`, in breadth-first order. */
  linksFrom(start: string): { from: string; to: string }[] {
    const links = this.#neighbours.get(start)!.map((to) => ({ from: start, to }));
    for (const { from, to } of links) {
      for (const next of this.#neighbours.get(to)!) if (next !== from) links.push({ from: to, to: next });
    }
    return links;
  }

  #link(one: string, other: string): void {
    this.#neighbours.get(one)!.push(other);
    this.#neighbours.get(other)!.push(one);
  }
}
