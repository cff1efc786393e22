import type { Host } from "../../../core/protocol/regions.ts";
import type { Earth } from "../../platform/geography.ts";
import type { Random } from "../../platform/random.ts";

/** Each host's neighbours. Symmetric. */
export type Graph = ReadonlyMap<Host, readonly Host[]>;
export type Link = readonly [Host, Host];

/** Returns the connected components, largest first. */
export function partsOf(graph: Graph): Set<Host>[] {
  const parts: Set<Host>[] = [];
  for (const host of graph.keys()) {
    if (parts.some((part) => part.has(host))) continue;
    const part = new Set([host]);
    for (const member of part) for (const other of graph.get(member)!) part.add(other);
    parts.push(part);
  }
  return parts.sort((left, right) => right.size - left.size);
}

export function linksOf(graph: Graph): string[] {
  return [...graph].flatMap(([host, others]) =>
    others.filter((other) => host < other).map((other) => `${host} ${other}`),
  );
}

/** A connected mesh in which nearly every host has its full degree. */
export function randomMesh(earth: Earth, random: Random): Graph {
  const { hosts, geography } = earth;
  const graph = new Map(hosts.map((host) => [host, [] as Host[]]));
  const ends = hosts.flatMap((host) => Array.from({ length: geography.degreeOf(host) }, () => host));
  while (ends.length > 1) {
    const [from, to] = [random.take(ends), random.take(ends)];
    if (from === to || graph.get(from)!.includes(to)) continue;
    graph.get(from)!.push(to);
    graph.get(to)!.push(from);
  }
  return partsOf(graph).length === 1 ? graph : randomMesh(earth, random);
}

/** For each link, the latency of the shortest path through the mesh and of the direct path. */
export function detours(graph: Graph, links: readonly Link[], earth: Earth): { meshMs: number; directMs: number }[] {
  const distances = new Map([...new Set(links.map(([from]) => from))].map((from) => [from, reach(graph, from, earth)]));
  return links.map(([from, to]) => ({
    meshMs: distances.get(from)!.get(to) ?? Number.POSITIVE_INFINITY,
    directMs: earth.roundTripMs(from, to),
  }));
}

/** Dijkstra's algorithm. */
function reach(graph: Graph, start: Host, earth: Earth): Map<Host, number> {
  const settled = new Map<Host, number>();
  const frontier = new Map([[start, 0]]);
  while (frontier.size > 0) {
    let [host, distanceMs] = [start, Number.POSITIVE_INFINITY];
    for (const entry of frontier) if (entry[1] < distanceMs) [host, distanceMs] = entry;
    frontier.delete(host);
    settled.set(host, distanceMs);
    for (const other of graph.get(host)!) {
      const viaMs = distanceMs + earth.roundTripMs(host, other);
      if (!settled.has(other) && viaMs < (frontier.get(other) ?? Number.POSITIVE_INFINITY)) frontier.set(other, viaMs);
    }
  }
  return settled;
}
