import { getOrCreate } from "../lists.ts";
import type { Host } from "../protocol/regions.ts";
import { HilbertIndex } from "./coordinates/hilbert.ts";
import type { Point } from "./coordinates/point.ts";
import { estimateMs, origin } from "./coordinates/vivaldi.ts";
import type { Coordinate, HostSite, Location, NetworkMap, Site } from "./network-map.ts";

/** Worse than any real round trip, and finite so that costs can still be summed and compared. */
export const unknownMs = 10_000;
/** The next host along the curve is seldom the nearest, so this many are read on each side. */
const curveReach = 16;

const spaces = new WeakMap<NetworkMap, CostSpace>();

/** An index over a network map, which answers questions about round trips, load and nearby hosts. */
export class CostSpace {
  readonly networkMap: NetworkMap;
  readonly #sites: Map<Location, Site>;
  readonly #hosts: Map<Host, HostSite>;
  #curve: HilbertIndex<HostSite> | undefined;

  /** Cached by the identity of the map. */
  static of(networkMap: NetworkMap): CostSpace {
    return getOrCreate(spaces, networkMap, () => new CostSpace(networkMap));
  }

  private constructor(networkMap: NetworkMap) {
    this.networkMap = networkMap;
    this.#hosts = new Map(networkMap.hosts.map((site) => [site.location, site]));
    this.#sites = new Map([...networkMap.clients, ...networkMap.hosts].map((site) => [site.location, site]));
  }

  /** Symmetric: the measured figure (the mean, if both ends have one), or else the estimate, or else `unknownMs`. */
  roundTripMs(a: Location, b: Location): number {
    if (a === b) return 0;
    const from = this.#sites.get(a);
    const to = this.#sites.get(b);
    const out = measuredMs(from, b);
    const back = measuredMs(to, a);
    if (out !== undefined && back !== undefined) return (out + back) / 2;
    return out ?? back ?? (from && to ? estimateMs(from.coordinate, to.coordinate) : unknownMs);
  }

  coordinateOf(location: Location): Coordinate | undefined {
    return this.#sites.get(location)?.coordinate;
  }

  isHost(location: Location): boolean {
    return this.#hosts.has(location);
  }

  /** Zero for a host that is unknown. */
  loadOf(host: Host): number {
    return this.#hosts.get(host)?.load ?? 0;
  }

  /**
   * The nearest hosts first, beginning with `location` if it is a host. Exact for up to 32 hosts. Among more, it
   * considers only neighbours on the Hilbert curve and the hosts that `location` has measured.
   */
  hostsNear(location: Location, count: number): Host[] {
    const site = this.#sites.get(location);
    const known = [location, ...Object.keys(site?.roundTripsMs ?? {})].filter((other) => this.isHost(other));
    const along = this.hostsAround((site?.coordinate ?? origin).point, () => true, Math.max(curveReach, count));
    return [...new Set([...known, ...along.map((other) => other.location)])]
      .map((host) => ({ host, ms: this.roundTripMs(location, host) }))
      .sort((left, right) => left.ms - right.ms)
      .slice(0, count)
      .map(({ host }) => host);
  }

  /** The accepted hosts beside a point on the curve, in no useful order. Empty only if none is accepted. */
  hostsAround(point: Point, accept: (host: Host) => boolean, reach = curveReach): HostSite[] {
    this.#curve ??= new HilbertIndex(this.networkMap.hosts, (site) => site.coordinate.point);
    return this.#curve.around(point, reach, (site) => accept(site.location));
  }
}

/** Checks the type, since a location could have the name of an inherited property, such as "constructor". */
function measuredMs(from: Site | undefined, to: Location): number | undefined {
  const figure = from?.roundTripsMs[to];
  return typeof figure === "number" ? figure : undefined;
}
