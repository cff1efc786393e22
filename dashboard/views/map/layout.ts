import type { Region, Tree } from "../../../client/index.ts";

export type Point = [x: number, y: number];

/** Where a region's objects are drawn, as longitude and latitude. The two in Europe are drawn apart, to have room. */
export const places: Record<Region, { name: string; at: Point }> = {
  wnam: { name: "Western North America", at: [-119, 42] },
  enam: { name: "Eastern North America", at: [-77, 38] },
  weur: { name: "Western Europe", at: [-6, 44] },
  eeur: { name: "Eastern Europe", at: [34, 53] },
  apac: { name: "Asia-Pacific", at: [102, 22] },
  oc: { name: "Oceania", at: [141, -27] },
  sam: { name: "South America", at: [-58, -18] },
  afr: { name: "Africa", at: [20, -5] },
  me: { name: "Middle East", at: [47, 27] },
};

export interface MapNode {
  id: string;
  kind: "rendezvous" | "inner" | "leaf" | "replica";
  region: Region;
  /** The node's parent or, for a replica, its primary. */
  linkedTo: string | undefined;
  cell?: Tree["cells"][number];
  at: Point;
  radius: number;
}

export interface Cluster {
  region: Region;
  at: Point;
  /** The radius of the disc that holds the region's nodes. */
  radius: number;
  nodes: MapNode[];
}

/** The nodes of each of `regions` in rings about its place. They are `radius` across unless that would need more than `roomMax`. */
export function layOut(
  tree: Tree,
  regions: readonly Region[],
  project: (place: Point) => Point,
  radius: number,
  roomMax: number,
): Cluster[] {
  const nodes = nodesOf(tree);
  return regions.map((region) => {
    const members = nodes.filter((node) => node.region === region);
    const [x, y] = project(places[region].at);
    const spots = spotsFor(members.length);
    const reach = Math.max(0, ...spots.map((spot) => Math.hypot(...spot))) + 1.3;
    const unit = Math.min(radius, roomMax / reach);
    return {
      region,
      at: [x, y],
      radius: members.length === 0 ? radius / 2 : unit * reach,
      nodes: members.map((node, index) => ({
        ...node,
        at: [x + unit * spots[index]![0], y + unit * spots[index]![1]],
        radius: unit,
      })),
    };
  });
}

function nodesOf({ rendezvous, cells }: Tree): Omit<MapNode, "at" | "radius">[] {
  const replicas = [rendezvous, ...cells].flatMap((owner) =>
    owner.replicas.map(({ id, region }) => ({ id, region, kind: "replica" as const, linkedTo: owner.id })),
  );
  return [
    { id: rendezvous.id, region: rendezvous.region, kind: "rendezvous", linkedTo: undefined },
    ...cells.map((cell) => ({ id: cell.id, region: cell.region, kind: cell.kind, linkedTo: cell.parent, cell })),
    ...replicas,
  ];
}

/** Centres for `count` circles of radius 1 that do not touch. */
function spotsFor(count: number): Point[] {
  const gap = 2.2;
  const ring = (size: number, distance: number): Point[] =>
    Array.from({ length: size }, (_, index) => {
      const angle = Math.PI + (2 * Math.PI * index) / size;
      return [distance * Math.cos(angle), distance * Math.sin(angle)];
    });
  if (count >= 2 && count <= 5) return ring(count, gap / 2 / Math.sin(Math.PI / count));
  const spots: Point[] = [[0, 0]];
  for (let level = 1; spots.length < count; level++) {
    spots.push(...ring(Math.min(6 * level, count - spots.length), gap * level));
  }
  return spots.slice(0, count);
}
