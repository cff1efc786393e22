import {
  costAt,
  type Distance,
  type Flow,
  isSignificant,
  onward,
  steadySaving,
} from "../../core/adaptation/migration.ts";
import { meanLoad } from "../../core/adaptation/triggers.ts";
import type { Location } from "../../core/cost-space/network-map.ts";
import { replicaHosts } from "../../core/cost-space/placement/replicas.ts";
import { loadPenaltyMs, type PlacementPolicy, placeOne } from "../../core/cost-space/placement/solver.ts";
import { CostSpace } from "../../core/cost-space/space.ts";
import { reportEveryMs } from "../../core/protocol/messages/region.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import type { Tuning } from "../../core/protocol/metadata/settings.ts";
import { hostIn, regionName } from "../../core/protocol/names.ts";
import type { Host } from "../../core/protocol/regions.ts";
import { fanOut } from "../../runtime/calls.ts";
import { type Caller, type Port, promptDeadlineMs } from "../../runtime/port.ts";
import { FlowMeter } from "./flow-meter.ts";

const avoidFailedMs = 300_000;

interface StreamConfig {
  readonly directory: Directory;
  readonly tuning: Tuning;
}

/** The host for a new object that serves clients at `location`, before any traffic has been measured. */
export function nearestHost({ geography }: Pick<Caller, "geography">, location: Location): Host {
  return CostSpace.of(geography.seed).hostsNear(location, 1)[0]!;
}

/** The cost space as a host's Region knows it or, failing that, the seed. */
export async function fetchCostSpace(caller: Caller, host: Host): Promise<CostSpace> {
  const reply = await caller.call("region", regionName(host), "atlas", {}, promptDeadlineMs);
  return CostSpace.of(reply.ok ? reply.atlas : caller.geography.seed);
}

/** The hosts whose Region does not answer promptly. */
export async function unreachableHosts(caller: Caller, hosts: Host[]): Promise<Host[]> {
  const replies = await fanOut(hosts, (host) => caller.call("region", regionName(host), "atlas", {}, promptDeadlineMs));
  return hosts.filter((_, index) => !replies[index]!.ok);
}

/** Chooses hosts for new objects, and decides whether its own object should move, from traffic and the cost space. */
export class Placer {
  readonly host: Host;
  readonly inflow: FlowMeter;
  readonly outflow: FlowMeter;
  /** The cost space as the object's Region last reported it. */
  space: CostSpace;
  readonly #port: Port;
  readonly #config: StreamConfig;
  readonly #failedAt = new Map<Host, number>();
  #reportAt = 0;
  /** The part of its host's load, in `space`, that is this object's. */
  #ownLoad = 0;
  /** A random number, drawn with each network map, that decides whether this object may move to shed load. */
  #moveDraw = 1;

  constructor(port: Port, config: StreamConfig) {
    this.host = hostIn(port.name)!;
    this.space = CostSpace.of(port.geography.seed);
    this.#port = port;
    this.#config = config;
    this.inflow = new FlowMeter(() => config.tuning.epochMs);
    this.outflow = new FlowMeter(() => config.tuning.epochMs);
  }

  /** The object would take its load along, so other hosts are priced with that load added. */
  get policy(): PlacementPolicy {
    const { geography } = this.#port;
    const loadAt = (host: Host) =>
      this.space.loadOf(host) + (host === this.host ? 0 : this.#ownLoad / geography.capacityOf(host));
    const { hosts } = this.space.networkMap;
    const neighbours = Object.keys(hosts.find(({ location }) => location === this.host)?.roundTripsMs ?? {});
    const live = new Set(hosts.map(({ location }) => location));
    return {
      penaltyMs: (host) => loadPenaltyMs(loadAt(host), this.#config.tuning.placement),
      also: [this.host, ...neighbours.filter((host) => live.has(host))],
      avoid: (host) => this.#avoids(host),
    };
  }

  /** Best first, without those that seem to be down. */
  get replicaHosts(): Host[] {
    const hosts = replicaHosts(this.space, this.host, this.#config.tuning.replicaPlacement);
    return hosts.filter((host) => !this.#avoids(host));
  }

  /** Avoids a host for a while, because an object there has not answered. */
  markFailed(host: Host): void {
    for (const [other, time] of this.#failedAt)
      if (time < this.#port.now() - avoidFailedMs) this.#failedAt.delete(other);
    this.#failedAt.set(host, this.#port.now());
  }

  /** Reports load and links to the Region, if that is due and traffic is significant, and gets the network map back. */
  reportLoad(load: () => number): void {
    const port = this.#port;
    const now = port.now();
    const inflows = now < this.#reportAt ? [] : this.inflow.flows(now);
    if (inflows.length === 0 || !isSignificant(inflows)) return;
    this.#reportAt = now + reportEveryMs;
    const ends = new Set([...inflows, ...this.outflow.flows(now)].map(({ location }) => location));
    const links = this.space.networkMap.hosts
      .map(({ location }) => location)
      .filter((host) => host !== this.host && ends.has(host));
    const report = { from: port.name, load: load(), links };
    const answered = port.call("region", regionName(this.host), "report", report, promptDeadlineMs);
    port.background(
      answered.then((reply) => {
        if (!reply.ok) return;
        this.space = CostSpace.of(reply.atlas);
        this.#ownLoad = report.load;
        this.#moveDraw = port.random();
      }),
    );
  }

  /** The given inflows, plus the outflows of an object that received only those. */
  withOnward(inflows: Flow[]): Flow[] {
    return [...inflows, ...onward(this.outflow.flows(this.#port.now()), inflows)];
  }

  bestHost(flows: Flow[]): Host {
    const pins = flows.map(({ location, rates }) => ({ location, rate: meanLoad(rates) }));
    return placeOne(this.space, pins, this.policy);
  }

  costAt(host: Host, flows: Flow[]): Float64Array {
    const penaltyMs = this.policy.penaltyMs(host);
    const distance: Distance = (location, at) => this.space.roundTripMs(location, at) + penaltyMs;
    return costAt(host, flows, distance);
  }

  /** Where the whole object should go, if anywhere. */
  proposeMove(): { host: Host; reason: string } | undefined {
    const inflows = this.inflow.flows(this.#port.now());
    if (!isSignificant(inflows)) return undefined;
    const flows = this.withOnward(inflows);
    const host = this.bestHost(flows);
    const saving =
      host === this.host ? undefined : steadySaving(this.costAt(this.host, flows), this.costAt(host, flows));
    if (saving === undefined) return undefined;
    const busiest = inflows.reduce((most, flow) => (meanLoad(flow.rates) > meanLoad(most.rates) ? flow : most));
    const nearer = this.space.roundTripMs(busiest.location, host) < this.space.roundTripMs(busiest.location, this.host);
    // Every object here sees the same loads, so all would move at once. Instead, about half the excess moves each time.
    const [here, there] = [this.space.loadOf(this.host), this.space.loadOf(host)];
    if (!nearer && here > there && this.#moveDraw > (here - there) / (4 * here)) return undefined;
    const why = nearer
      ? `Most of its traffic came from ${busiest.location}`
      : `${this.host} was carrying more than ${host}`;
    return { host, reason: `${why}, and a move from ${this.host} would save ${Math.round(100 * saving)}% of its cost` };
  }

  #avoids(host: Host): boolean {
    if (host === this.host) return false;
    const { tree } = this.#config.directory;
    const failedLately = (this.#failedAt.get(host) ?? 0) > this.#port.now() - avoidFailedMs;
    return failedLately || tree.cells.some((cell) => cell.deposed && cell.host === host);
  }
}
