/** Runs the Region role on PlanetLab's round trips, and measures its coordinates and how its mesh adapts and heals. */
import { estimateMs } from "../../core/cost-space/coordinates/vivaldi.ts";
import type { Host } from "../../core/protocol/regions.ts";
import { earthOn } from "../platform/geography.ts";
import { hasPlanetLab, loadPlanetLab, planetLabAbsent, type RoundTrips } from "../platform/planetlab.ts";
import { Random } from "../platform/random.ts";
import { detours, type Graph, type Link, linksOf, partsOf, randomMesh } from "./overlay/graph.ts";
import { Regions } from "./overlay/regions.ts";
import { startSession } from "./overlay/sessions.ts";
import { type Line, percent, report } from "./support/report.ts";
import { median, sum } from "./support/statistics.ts";

const minutes = { warming: 6, adapting: 5, cut: 12, mendingMax: 20 } as const;
/** Every region stores every host, so a run's time grows with the square of this. */
const adaptingHosts = Number(process.env.HOSTS ?? 200);
const mendingHosts = 200;
const hostsPerSession = 5;
const sampledPairs = 20_000;

const line = (name: string, figure: string | number, met?: boolean): Line => ({ cells: [name, String(figure)], met });

/**
 * Compares one region's network map, which lags by gossip, with the true round trips without the simulator's own
 * delays.
 */
async function coordinateLines(regions: Regions, random: Random): Promise<Line[]> {
  const { hosts } = await regions.networkMapAt(random.pick([...regions.live]));
  const errors = Array.from({ length: sampledPairs }, () => [random.pick(hosts), random.pick(hosts)] as const)
    .filter(([from, to]) => from !== to)
    .map(([from, to]) => {
      const trueMs = regions.earth.roundTripMs(from.location, to.location);
      return Math.abs(estimateMs(from.coordinate, to.coordinate) - trueMs) / trueMs;
    });
  return [
    line("live hosts in one region's atlas", percent(hosts.length / regions.live.size)),
    line(
      `median relative error of its coordinates, ${minutes.warming + minutes.adapting + 1} minutes from the origin`,
      median(errors).toFixed(3),
    ),
  ];
}

function stretchOf(graph: Graph, links: readonly Link[], { earth }: Regions) {
  const ways = detours(graph, links, earth);
  const total = sum(ways.map(({ meshMs }) => meshMs)) / sum(ways.map(({ directMs }) => directMs));
  const middle = median(ways.map(({ meshMs, directMs }) => meshMs / directMs));
  const direct = links.filter(([from, to]) => graph.get(from)!.includes(to)).length / links.length;
  return { total, text: `${total.toFixed(2)} / ${middle.toFixed(2)} / ${percent(direct)}` };
}

async function adapt(roundTrips: RoundTrips, count: number): Promise<boolean> {
  const random = new Random(count);
  const regions = new Regions(earthOn(roundTrips, count, random), count);
  for (const host of regions.earth.hosts) regions.join(host);
  await regions.pass(minutes.warming);
  const links: Link[] = [];
  for (let session = 0; session < count / hostsPerSession; session++)
    links.push(...(await startSession(regions, `session-${session}`, random)));
  const fixed = stretchOf(randomMesh(regions.earth, random), links, regions);
  const before = stretchOf(regions.mesh, links, regions);
  await regions.pass(minutes.adapting);
  const earlier = new Set(linksOf(regions.mesh));
  await regions.pass(1);
  const { mesh } = regions;
  const adapted = stretchOf(mesh, links, regions);
  const made = linksOf(mesh).filter((link) => !earlier.has(link));
  const faults = regions.breaches + regions.cluster.bugs.length;
  return report(
    `${count} hosts, ${count / hostsPerSession} sessions with ${links.length} links between hosts`,
    ["stretch is total / median / share of links that are direct", ""],
    [
      line("stretch, fixed random mesh", fixed.text),
      line("stretch, the regions' mesh before the sessions", before.text),
      line(`stretch, ${minutes.adapting + 1} minutes later`, adapted.text, adapted.total < fixed.total),
      line(`links made in the last minute`, `${made.length} of ${linksOf(mesh).length}`),
      line("parts of the mesh", partsOf(mesh).length, partsOf(mesh).length === 1),
      line("degrees passed, and throws", faults, faults === 0),
      ...(await coordinateLines(regions, random)),
    ],
  );
}

async function mending(regions: Regions, what: string, partsLeast = 1): Promise<Line> {
  const parts = partsOf(regions.mesh).map(({ size }) => size);
  const mended = () =>
    partsOf(regions.mesh).length === 1 &&
    [...regions.live].every((host) => regions.neighboursOf(host).every((other) => regions.live.has(other)));
  let passed = 0;
  for (; !mended() && passed < minutes.mendingMax; passed += 0.5) await regions.pass(0.5);
  const cells = [what, String(parts.length), parts.slice(0, 2).join(", "), passed.toFixed(1)];
  return { cells, met: mended() && parts.length >= partsLeast };
}

async function churn(roundTrips: RoundTrips, count: number): Promise<boolean> {
  const random = new Random(count + 1);
  const newcomers = count / 5;
  const regions = new Regions(earthOn(roundTrips, count + newcomers, random), count + 1);
  const { hosts, geography } = regions.earth;
  for (const host of hosts.slice(0, count)) regions.join(host);
  await regions.pass(minutes.warming);

  // One contact stays, so that newcomers have a host to join through.
  const contact = geography.seed.hosts.at(-1)!.location;
  while (regions.live.size > count - newcomers)
    regions.leave(random.pick([...regions.live].filter((host) => host !== contact)));
  for (const host of hosts.slice(count)) regions.join(host);
  const lines = [await mending(regions, `${newcomers} leave and ${newcomers} join`)];
  await regions.pass(minutes.adapting);

  const { mesh } = regions;
  const island = new Set<Host>([random.pick([...regions.live])]);
  for (const host of island) for (const other of mesh.get(host)!) if (island.size < count / 10) island.add(other);
  const shore = new Set([...island].flatMap((host) => mesh.get(host)!).filter((host) => !island.has(host)));
  for (const host of shore) regions.leave(host);
  lines.push(await mending(regions, `all ${shore.size} around a group of ${island.size} leave`, 2));

  // The cut lasts long enough for each half to drop the other and find new neighbours on its own side.
  const half = new Set([...regions.live].filter(() => random.chance(0.5)));
  regions.sever((from, to) => half.has(from) !== half.has(to));
  await regions.pass(minutes.cut);
  regions.sever(() => false);
  lines.push(await mending(regions, `the network is cut in two for ${minutes.cut} minutes`, 2));

  const faults = regions.breaches + regions.cluster.bugs.length;
  return report(
    `Mending a mesh of ${count} hosts, until it is connected and no host holds a departed neighbour`,
    ["", "parts", "largest", "minutes"],
    [...lines, { cells: [`degrees passed, and throws: ${faults}`, "", "", ""], met: faults === 0 }],
  );
}

export async function run(): Promise<boolean> {
  if (!hasPlanetLab) {
    console.error(planetLabAbsent);
    return false;
  }
  const roundTrips = loadPlanetLab();
  const verdicts = [await adapt(roundTrips, adaptingHosts), await churn(roundTrips, mendingHosts)];
  return verdicts.every((met) => met);
}
