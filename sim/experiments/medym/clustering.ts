import { type Interests, spaceSide } from "./workload.ts";

const cellSide = 5;
const cellsPerSide = spaceSide / cellSide;

const cellOf = (point: number) =>
  Math.floor(point / spaceSide / cellSide) * cellsPerSide + Math.floor((point % spaceSide) / cellSide);

interface Cluster {
  cells: number;
  /** For each member gateway, how many of the cluster's cells it subscribes to. */
  members: Map<string, number>;
}

/**
 * Divides the event space among `groups`, a square number, and returns the group of a point. The cells of a grid start
 * in square tiles, and each moves to another group for as long as that lowers the deliveries of a random reading.
 */
export function clusterSpace(interests: Interests, groups: number): (point: number) => number {
  const wanting = Array.from({ length: cellsPerSide ** 2 }, () => new Set<string>());
  for (let point = 0; point < spaceSide ** 2; point++) {
    for (const gateway of interests.gatewaysAt(point)) wanting[cellOf(point)]!.add(gateway);
  }
  const clusters = Array.from({ length: groups }, (): Cluster => ({ cells: 0, members: new Map() }));
  const tileOf = (place: number) => Math.floor((place * Math.sqrt(groups)) / cellsPerSide);
  const homes = wanting.map(
    (_, cell) => tileOf(Math.floor(cell / cellsPerSide)) * Math.sqrt(groups) + tileOf(cell % cellsPerSide),
  );
  for (const [cell, gateways] of wanting.entries()) count(clusters[homes[cell]!]!, gateways, 1);

  for (let moved = true; moved; ) {
    moved = false;
    for (const [cell, gateways] of wanting.entries()) {
      count(clusters[homes[cell]!]!, gateways, -1);
      const costs = clusters.map((cluster) => costOfJoining(cluster, gateways));
      const least = Math.min(...costs);
      if (least < costs[homes[cell]!]!) {
        homes[cell] = costs.indexOf(least);
        moved = true;
      }
      count(clusters[homes[cell]!]!, gateways, 1);
    }
  }
  return (point) => homes[cellOf(point)]!;
}

/** The rise in cells × members. */
function costOfJoining({ cells, members }: Cluster, gateways: ReadonlySet<string>): number {
  let strangers = 0;
  for (const gateway of gateways) if (!members.has(gateway)) strangers++;
  return members.size + (cells + 1) * strangers;
}

function count(cluster: Cluster, gateways: ReadonlySet<string>, change: 1 | -1): void {
  cluster.cells += change;
  for (const gateway of gateways) {
    const cells = (cluster.members.get(gateway) ?? 0) + change;
    if (cells > 0) cluster.members.set(gateway, cells);
    else cluster.members.delete(gateway);
  }
}
