import type { Host } from "../../../core/protocol/regions.ts";
import { Random } from "../../platform/random.ts";
import { least } from "../support/least.ts";
import { poisson } from "../support/poisson.ts";
import { mean, sum } from "../support/statistics.ts";
import type { World } from "./world.ts";

/** The scale: a reading stands for this much of the paper's data. */
export const kilobitsPerReading = 5;
/** The paper gives no period. This one fits twice into the window over which a cell judges its load. */
export const periodSeconds = 16;

/** The readings that a source makes in each second of the run. */
export type Arrivals = number[];
/** Each call returns the arrivals of one source. */
export type Pattern = (random: Random, source: number) => Arrivals;

export interface Source {
  name: string;
  host: Host;
  arrivals: Arrivals;
}

/** What the paper calls a session: a stream, with a query that all its consumers watch. */
export interface Session {
  name: string;
  /** Where its rendezvous and its first leaf start. */
  home: Host;
  sources: Source[];
  consumers: Host[];
}

export interface Phase {
  seconds: number;
  highKbps: number;
  lowKbps: number;
}

/** Poisson arrivals at a rate that alternates between high and low, starting with either. */
export function alternating(phases: readonly Phase[]): Pattern {
  const bySecond = phases.flatMap((phase) => Array<Phase>(phase.seconds).fill(phase));
  return (random) => {
    const start = random.between(0, 1);
    return bySecond.map(({ highKbps, lowKbps }, second) => {
      const high = (start + Math.floor((2 * second) / periodSeconds)) % 2 === 0;
      return poisson(random, (high ? highKbps : lowKbps) / kilobitsPerReading);
    });
  };
}

/** A seed picks the same hosts whatever the pattern. Each session starts on the host nearest to all its members. */
export function sessionsOn(
  world: World,
  shape: { sessions: number; sources: number; seed: number },
  pattern: Pattern,
): Session[] {
  const [places, times] = [new Random(shape.seed), new Random(shape.seed + 1)];
  const someHosts = () => Array.from({ length: shape.sources }, () => places.pick(world.hosts));
  return Array.from({ length: shape.sessions }, (_, index) =>
    sessionOf(world, `session${index}`, someHosts(), someHosts(), (source) => pattern(times, source)),
  );
}

export function sessionOf(
  world: World,
  name: string,
  senders: Host[],
  consumers: Host[],
  arrivalsOf: (source: number) => Arrivals,
): Session {
  const members = [...senders, ...consumers];
  return {
    name,
    home: least(world.hosts, (host) => sum(members.map((member) => world.roundTripMs(host, member)))),
    sources: senders.map((host, index) => ({ name: `s${index}`, host, arrivals: arrivalsOf(index) })),
    consumers,
  };
}

/** Readings a second. */
export const rateOf = (sources: readonly Source[]) => sum(sources.map(({ arrivals }) => mean(arrivals)));
