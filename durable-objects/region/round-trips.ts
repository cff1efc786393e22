import { origin, updateCoordinate } from "../../core/cost-space/coordinates/vivaldi.ts";
import type { Coordinate, NetworkMap } from "../../core/cost-space/network-map.ts";
import type { Host } from "../../core/protocol/regions.ts";
import { measuredMax } from "./limits.ts";

/** Noise only ever adds time, so a round trip is the least of this many samples. */
const windowSamples = 4;
/** A published figure is revised only when the measurement is off by both of these. */
const tolerance = { share: 0.1, ms: 3 } as const;
/** If the measured links take less than this share of the seed's times, the hosts are not really apart. */
const apartShareMin = 0.4;
/** How many earlier measurements are applied again with each new one, since the other coordinates have moved. */
const replays = 8;

interface Measurement {
  host: Host;
  /** The newest last. */
  samplesMs: number[];
  /** The published round trip. Absent while there are too few samples, or while the seed's figure is right. */
  figureMs?: number;
}

export interface RoundTripsState {
  coordinate: Coordinate;
  /** The least recently measured first. */
  measurements: Measurement[];
}

const leastOf = ({ samplesMs }: Measurement) => Math.min(...samplesMs);
const differs = (measuredMs: number, figureMs: number) =>
  Math.abs(measuredMs - figureMs) > Math.max(tolerance.ms, tolerance.share * figureMs);
const rounded = (value: number, scale: number) => Math.round(value * scale) / scale;

/** This host's measured round trips to other hosts, and the Vivaldi coordinate that they imply. */
export class RoundTrips {
  readonly state: RoundTripsState;
  readonly #seededMs = new Map<Host, number>();

  constructor(own: Host, seed: NetworkMap, stored: RoundTripsState | undefined) {
    const site = seed.hosts.find(({ location }) => location === own);
    for (const { location, roundTripsMs } of seed.hosts) {
      const figureMs = site?.roundTripsMs[location] ?? roundTripsMs[own];
      if (figureMs !== undefined) this.#seededMs.set(location, figureMs);
    }
    this.state = stored ?? { coordinate: site?.coordinate ?? origin, measurements: [] };
  }

  /** Rounded to the digits that are worth sending. */
  get coordinate(): Coordinate {
    const { point, height, error } = this.state.coordinate;
    return {
      point: [rounded(point[0], 10), rounded(point[1], 10), rounded(point[2], 10)],
      height: rounded(height, 10),
      error: rounded(error, 100),
    };
  }

  /** The round trips to publish: those to neighbours, and those that correct the seed. */
  figures(isNeighbour: (host: Host) => boolean): Record<Host, number> | undefined {
    const known = this.state.measurements.filter(
      ({ host, figureMs }) => figureMs !== undefined && (this.#seededMs.has(host) || isNeighbour(host)),
    );
    return known.length > 0 ? Object.fromEntries(known.map(({ host, figureMs }) => [host, figureMs!])) : undefined;
  }

  knows(host: Host): boolean {
    return this.state.measurements.some((measurement) => measurement.host === host);
  }

  forget(host: Host): void {
    this.state.measurements = this.state.measurements.filter((measurement) => measurement.host !== host);
  }

  record(
    host: Host,
    samplesMs: number[],
    coordinateOf: (host: Host) => Coordinate | undefined,
    random: () => number,
  ): void {
    const { state } = this;
    const earlier = state.measurements.find((measurement) => measurement.host === host);
    const latest = { ...earlier, host, samplesMs: [...(earlier?.samplesMs ?? []), ...samplesMs].slice(-windowSamples) };
    state.measurements = [...state.measurements.filter((other) => other !== earlier), latest].slice(-measuredMax);
    if (!this.#apart) return;
    if (latest.samplesMs.length === windowSamples) this.#revise(latest);

    const pick = () => state.measurements[Math.floor(random() * state.measurements.length)]!;
    for (const measurement of [...Array.from({ length: replays }, pick), latest]) {
      const other = coordinateOf(measurement.host);
      const roundTripMs = measurement.figureMs ?? this.#seededMs.get(measurement.host) ?? leastOf(measurement);
      if (other) state.coordinate = updateCoordinate(state.coordinate, other, roundTripMs, random);
    }
  }

  /** False when all regions run in one process. A change in a single link, however large, is not mistaken for that. */
  get #apart(): boolean {
    const seeded = this.state.measurements.filter(({ host }) => this.#seededMs.has(host));
    let marginMs = 0;
    for (const measurement of seeded) {
      const seededMs = this.#seededMs.get(measurement.host)!;
      const aboveMs = Math.min(seededMs, leastOf(measurement)) - apartShareMin * seededMs;
      // One quick sample proves a link short, but only a full window proves it long.
      marginMs += measurement.samplesMs.length === windowSamples ? aboveMs : Math.min(0, aboveMs);
    }
    return seeded.length === 0 || marginMs > 0;
  }

  #revise(measurement: Measurement): void {
    const leastMs = leastOf(measurement);
    const seededMs = this.#seededMs.get(measurement.host);
    const figureMs = measurement.figureMs ?? seededMs;
    if (figureMs !== undefined && !differs(leastMs, figureMs)) return;
    measurement.figureMs = seededMs === undefined || differs(leastMs, seededMs) ? leastMs : undefined;
  }
}
