/** The trees that destination lists grow over PlanetLab's round trips, beside a direct message to each destination. */
import { estimateMs } from "../../core/cost-space/coordinates/vivaldi.ts";
import type { Routing } from "../../core/multicast/relay.ts";
import { depthMax, splitList } from "../../core/multicast/split.ts";
import { drawAccessMs } from "../platform/geography.ts";
import { hasPlanetLab, loadPlanetLab, planetLabAbsent, type RoundTrips } from "../platform/planetlab.ts";
import { Random } from "../platform/random.ts";
import { survey } from "./placement/survey.ts";
import { type Line, report } from "./support/report.ts";
import { meanOf, median, worstOf } from "./support/statistics.ts";

const trialsPerShape = 500;

export const targets = { listIds: 4.5, stretch: 1.15, linkCost: 0.075, firstHopMs: 0.5 } as const;
export const vivaldiTargets = { stretch: 1.5, linkCost: 0.27 } as const;

/** A PlanetLab node, or a clone behind an access link to one. */
export interface Server {
  readonly site: number;
  readonly accessMs: number;
}

export type Latency = (from: Server, to: Server) => number;

/** Trees are built from the `believed` latencies and scored by the `actual` ones. */
export interface Network {
  readonly routedBy: string;
  readonly sites: number;
  readonly actual: Latency;
  readonly believed: Latency;
}

export interface Shape {
  readonly destinations: number;
  readonly ordered: boolean;
}

/** The figures of one tree. */
export interface Score {
  /** Destinations not reached exactly once, and other servers reached. */
  faults: number;
  /** The mean length of a message's list, counting its receiver. */
  listIds: number;
  /** Total delay ÷ total direct delay. */
  stretch: number;
  /** The latencies of the tree's links ÷ those of the direct links. */
  linkCost: number;
  depth: number;
}

interface Trial {
  readonly sender: Server;
  readonly destinations: readonly Server[];
  routingAt(server: Server, depthLeft: number): Routing<Server>;
}

export function knownNetwork(roundTrips: RoundTrips): Network {
  const actual: Latency = (from, to) => from.accessMs + roundTrips[from.site]![to.site]! + to.accessMs;
  return { routedBy: "true latency", sites: roundTrips.length, actual, believed: actual };
}

/** A clone has its site's coordinate, higher by its access link. Coordinates cannot tell that two share a site. */
export function estimatedNetwork(roundTrips: RoundTrips, seed: number): Network {
  const coordinates = survey(roundTrips, seed);
  const believed: Latency = (from, to) =>
    from === to ? 0 : from.accessMs + estimateMs(coordinates[from.site]!, coordinates[to.site]!) + to.accessMs;
  return { ...knownNetwork(roundTrips), routedBy: "Vivaldi", believed };
}

/** Each trial has its own seed, and so its own sender, clones and order. */
export function measure(network: Network, shape: Shape, trials: number): Score[] {
  return Array.from({ length: trials }, (_, seed) => score(draw(network, shape, seed), network.actual));
}

/** The sender is a clone too, so that every PlanetLab node can be a destination. */
function draw({ sites, believed }: Network, shape: Shape, seed: number): Trial {
  const random = new Random(seed);
  const clone = (): Server => ({
    site: random.between(0, sites - 1),
    accessMs: drawAccessMs(random),
  });
  const pool = Array.from({ length: Math.max(sites, shape.destinations) }, (_, site) =>
    site < sites ? { site, accessMs: 0 } : clone(),
  );
  return {
    sender: clone(),
    destinations: Array.from({ length: shape.destinations }, () => random.take(pool)),
    routingAt: (server, depthLeft) => ({
      fromSender: (to) => believed(server, to),
      between: believed,
      depthLeft,
      ordered: shape.ordered,
      random: () => random.next(),
    }),
  };
}

function score({ sender, destinations, routingAt }: Trial, actual: Latency): Score {
  const unreached = new Set(destinations);
  const totals = { faults: 0, messages: 0, ids: 0, delayMs: 0, linksMs: 0, depth: 0 };
  const forward = (from: Server, list: readonly Server[], depth: number, delayMs: number): void => {
    for (const { next, rest } of splitList(list, routingAt(from, depthMax - depth))) {
      const linkMs = actual(from, next);
      if (!unreached.delete(next)) totals.faults++;
      totals.messages++;
      totals.ids += 1 + rest.length;
      totals.delayMs += delayMs + linkMs;
      totals.linksMs += linkMs;
      totals.depth = Math.max(totals.depth, depth + 1);
      forward(next, rest, depth + 1, delayMs + linkMs);
    }
  };
  forward(sender, destinations, 0, 0);
  const directMs = destinations.reduce((total, server) => total + actual(sender, server), 0);
  return {
    faults: totals.faults + unreached.size,
    listIds: totals.ids / totals.messages,
    stretch: totals.delayMs / directMs,
    linkCost: totals.linksMs / directMs,
    depth: totals.depth,
  };
}

/** The median time that the sender takes to split a list, with a new list each time. */
function firstHopMs(network: Network, shape: Shape): number {
  const times = Array.from({ length: trialsPerShape }, (_, seed) => {
    const { sender, destinations, routingAt } = draw(network, shape, seed);
    const routing = routingAt(sender, depthMax);
    const startMs = performance.now();
    splitList(destinations, routing);
    return performance.now() - startMs;
  });
  return median(times);
}

function reportShape(network: Network, shape: Shape, bounds: Partial<Record<keyof typeof targets, number>>): boolean {
  // Scored first, which warms the code for the timing.
  const scores = measure(network, shape, trialsPerShape);
  const medianMs = firstHopMs(network, shape);
  const line = (cells: string[], figure: number, kind: string, bound?: number): Line => ({
    cells: [...cells, bound === undefined ? "" : `${kind} ≤ ${bound}`],
    met: bound === undefined ? undefined : figure <= bound,
  });
  const scored = (name: string, figure: keyof Score, digits: number, kind: "mean" | "worst", bound?: number) => {
    const over = { mean: meanOf(scores, figure), worst: worstOf(scores, figure) };
    return line([name, over.mean.toFixed(digits), over.worst.toFixed(digits)], over[kind], kind, bound);
  };
  const form = shape.ordered ? "Ordered" : "Free-form";
  return report(
    `${form} trees to ${shape.destinations} destinations, routed by ${network.routedBy}, ${trialsPerShape} trials`,
    ["", "mean", "worst", "target"],
    [
      scored("not reached exactly once", "faults", 0, "worst", 0),
      scored("depth", "depth", 1, "worst", depthMax),
      scored("ids per message, its receiver included", "listIds", 2, "mean", bounds.listIds),
      scored("stretch", "stretch", 3, "mean", bounds.stretch),
      scored("link cost ÷ unicast", "linkCost", 4, "mean", bounds.linkCost),
      line(["first hop in ms, warm (median)", medianMs.toFixed(3), ""], medianMs, "median", bounds.firstHopMs),
    ],
  );
}

export function run(): boolean {
  if (!hasPlanetLab) {
    console.error(planetLabAbsent);
    return false;
  }
  const roundTrips = loadPlanetLab();
  const network = knownNetwork(roundTrips);
  const estimated = estimatedNetwork(roundTrips, 1);
  return [
    reportShape(network, { destinations: 1000, ordered: false }, targets),
    ...[1000, 100, 10].map((destinations) => reportShape(network, { destinations, ordered: true }, {})),
    ...[false, true].map((ordered) => reportShape(estimated, { destinations: 1000, ordered }, vivaldiTargets)),
  ].every((met) => met);
}
