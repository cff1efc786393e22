import { loadPolicy, place } from "../../../core/cost-space/placement/solver.ts";
import { CostSpace } from "../../../core/cost-space/space.ts";
import { cellName } from "../../../core/protocol/names.ts";
import type { Random } from "../../platform/random.ts";
import type { Link } from "./graph.ts";
import type { Regions } from "./regions.ts";

const leaves = 6;
const leavesPerInner = 3;
/** What a cell sends on, as a share of what it takes. */
const selectivity = 0.5;
const cellLoad = 0.5;

/**
 * Starts a session with sources and a consumer at random hosts. The solver places two inner cells and a rendezvous,
 * using the network map of the consumer's region. The cells report their load from then on. Returns the tree's links
 * between hosts.
 */
export async function startSession(regions: Regions, name: string, random: Random): Promise<Link[]> {
  const live = [...regions.live];
  const inners = Array.from({ length: leaves / leavesPerInner }, (_, index) => leaves + index);
  const root = leaves + inners.length;
  const consumer = root + 1;
  const pinned = new Map([...Array(leaves).keys(), consumer].map((node) => [node, random.pick(live)]));
  const links = Array.from({ length: leaves }, (_, leaf) => ({
    from: leaf,
    to: inners[Math.floor(leaf / leavesPerInner)]!,
    rate: random.between(1, 10),
  }));
  for (const from of [...inners, root]) {
    const taken = links.reduce((sum, { to, rate }) => sum + (to === from ? rate : 0), 0);
    links.push({ from, to: from === root ? consumer : root, rate: selectivity * taken });
  }

  const space = CostSpace.of(await regions.networkMapAt(pinned.get(consumer)!));
  const policy = loadPolicy(space, "delay");
  const hosts = new Map([...pinned, ...place(space, { pinned, free: [...inners, root], links }, policy).hosts]);
  for (const [id, host] of hosts) {
    const peers = links.flatMap(({ from, to }) => (from === id ? [to] : to === id ? [from] : []));
    const others = peers.map((peer) => hosts.get(peer)!).filter((other) => other !== host);
    regions.traffic.get(host)!.push({ from: cellName(name, { id, host }), load: cellLoad, links: others });
  }
  return links.map(({ from, to }): Link => [hosts.get(from)!, hosts.get(to)!]).filter(([from, to]) => from !== to);
}
