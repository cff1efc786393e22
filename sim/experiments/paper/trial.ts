import { changeDirectory } from "../../../cluster/directory/client.ts";
import { putStream } from "../../../control/streams/settings-change.ts";
import { hostIn } from "../../../core/protocol/names.ts";
import type { Region } from "../../../core/protocol/regions.ts";
import { leavesOf, type Tree } from "../../../core/tree/tree.ts";
import { chosenDirectory } from "../../checkers/registers.ts";
import { Cluster } from "../../platform/cluster.ts";
import { Random } from "../../platform/random.ts";
import type { Frame } from "../../platform/socket.ts";
import { SimulatedWorker } from "../../platform/worker.ts";
import { sum } from "../support/statistics.ts";
import { type Burst, Feed } from "./feed.ts";
import { type Handover, meterBytes, Stress, timeHandovers } from "./measure/meters.ts";
import { type Miscount, ResultCounter, sqlFor } from "./measure/result-counter.ts";
import { TimeSeries } from "./measure/time-series.ts";
import { cellCapacity, queueAtHosts } from "./queues.ts";
import type { Session } from "./workload.ts";
import type { World } from "./world.ts";

/** How long to wait after the last reading for the results to count them all. */
const drainSecondsMax = 3000;
export const delayStepMs = 10;

export interface Trial {
  seed: number;
  world: World;
  sessions: Session[];
  /** The initial tree of each session. The default is a single leaf. */
  trees?: Tree[];
  /** The warm-up replays the start of the run. Sources come online during its first half. */
  warmSeconds: number;
  /** Overrides the stream's setting. It does not change how fast hosts are. */
  cellCapacity?: number;
  /** Whether to measure the size of every message, which is slow. */
  weighed?: boolean;
}

/** Delays are filed under the second in which a reading was produced. Every reading and consumer has equal weight. */
export interface Outcome {
  /** Until a consumer gets the first result that counts the reading. */
  delayMs: TimeSeries;
  acknowledgementMs: TimeSeries;
  /** A sparse histogram of the delays, in steps of `delayStepMs`. */
  delays: number[];
  stress: TimeSeries;
  /** Leaves per session. */
  leaves: TimeSeries;
  bytes: Map<string, number> | undefined;
  /** Includes those of the warm-up. */
  handovers: Handover[];
  /** At each session's worst gateway. */
  miscounted: Miscount;
  /** Of a cell or a rendezvous, by its replica. */
  takeovers: number;
  bugs: string[];
}

export function runTrial(trial: Trial): Promise<Outcome> {
  const run = new Run(trial);
  return run.cluster.scheduler.run(run.play());
}

class Run {
  readonly cluster: Cluster;
  readonly #trial: Trial;
  readonly #seconds: number;
  readonly #stress: Stress;
  readonly #outcome: Omit<Outcome, "miscounted" | "takeovers">;
  readonly #incarnations: string[] = [];
  readonly #feeds: Feed[] = [];
  /** By session. */
  readonly #counters: ResultCounter[][] = [];
  readonly #takeovers = new Set<string>();
  #second = Number.NEGATIVE_INFINITY;

  constructor(trial: Trial) {
    const { seed, world, sessions, weighed } = trial;
    const cluster = new Cluster(seed, Date.UTC(2026, 0, 1));
    cluster.geography = world.geography;
    cluster.roundTripMs = world.roundTripMs;
    queueAtHosts(cluster, world.coresOf);
    this.cluster = cluster;
    this.#trial = trial;
    this.#seconds = sessions[0]!.sources[0]!.arrivals.length;
    this.#stress = new Stress(cluster, world);
    this.#outcome = {
      delayMs: new TimeSeries(this.#seconds),
      acknowledgementMs: new TimeSeries(this.#seconds),
      delays: [],
      stress: new TimeSeries(this.#seconds),
      leaves: new TimeSeries(this.#seconds),
      bytes: weighed ? meterBytes(cluster, () => this.#second >= 0 && this.#second < this.#seconds) : undefined,
      handovers: timeHandovers(cluster),
      bugs: cluster.bugs,
    };
  }

  async play(): Promise<Outcome> {
    const { scheduler } = this.cluster;
    const { seed, sessions, trees, warmSeconds } = this.#trial;
    for (const [index, session] of sessions.entries()) await this.#open(session, trees?.[index]);
    // Separate from the cluster's randomness, so that every system gets the same arrivals.
    const joins = new Random(seed);
    const joinSeconds = this.#feeds.map(() => -joins.between(warmSeconds / 2, warmSeconds));
    for (this.#second = -warmSeconds; this.#second < this.#seconds; this.#second++) {
      const second = this.#second;
      const moments = new Random(seed + 1000 * second);
      for (const [index, feed] of this.#feeds.entries()) {
        const readings = feed.source.arrivals[second < 0 ? (second + warmSeconds) % this.#seconds : second]!;
        const afterMs = moments.between(0, 999);
        if (readings > 0 && second >= joinSeconds[index]!) scheduler.after(afterMs, () => feed.make(second, readings));
      }
      await scheduler.sleep(1000);
      this.#sample(second);
      this.#noteTakeovers();
    }
    const total = (how: keyof Miscount) =>
      sum(this.#counters.map((counters) => Math.max(...counters.map(({ miscounted }) => miscounted[how]))));
    for (let waited = 0; total("missing") > 0 && waited < drainSecondsMax; waited++) {
      await scheduler.sleep(1000);
      this.#noteTakeovers();
    }
    const miscounted = { missing: total("missing"), repeated: total("repeated") };
    return { ...this.#outcome, miscounted, takeovers: this.#takeovers.size };
  }

  async #open({ name, home, sources, consumers }: Session, tree: Tree | undefined): Promise<void> {
    const { cluster } = this;
    const { world } = this.#trial;
    const caller = cluster.worker(home);
    const settings = { cellCapacity: this.#trial.cellCapacity ?? cellCapacity };
    // An object that is requested near a host is created on that host.
    const { incarnation } = (await putStream(caller, name, settings, home as Region)).directory;
    if (tree) await changeDirectory(caller, incarnation, () => ({ tree }));
    await new SimulatedWorker(cluster).putQuery(`${name}-counts`, sqlFor(name), home as Region);
    this.#incarnations.push(incarnation);

    const acknowledged = ({ second, madeAt, readings }: Burst) =>
      this.#outcome.acknowledgementMs.add(second, cluster.scheduler.now - madeAt, readings);
    const feeds = sources.map((source) => {
      const target = { stream: name, region: world.regionOf(source.host) };
      return new Feed(cluster.worker(source.host), source, target, acknowledged);
    });
    this.#feeds.push(...feeds);
    const counters = [...new Set(consumers.map(world.regionOf))].map((region) => {
      const local = consumers.filter((host) => world.regionOf(host) === region);
      return this.#subscribe(`${name}-counts`, region, local, feeds);
    });
    this.#counters.push(counters);
  }

  /**
   * A gateway writes to all its sockets at once, so one socket stands for a region's consumers, each with its own
   * latency.
   */
  #subscribe(query: string, region: Region, consumers: string[], feeds: Feed[]): ResultCounter {
    const { delayMs, delays } = this.#outcome;
    const socket = new SimulatedWorker(this.cluster, region).connect({ query, region });
    const gatewayHost = () => hostIn(socket.gateway!.name)!;
    let waysMs: number[] | undefined;
    const counter = new ResultCounter(feeds, ({ second, madeAt, readings }) => {
      waysMs ??= consumers.map((host) => this.#trial.world.roundTripMs(gatewayHost(), host) / 2);
      for (const wayMs of second < 0 ? [] : waysMs) {
        const ms = this.cluster.scheduler.now - madeAt + wayMs;
        const step = Math.floor(ms / delayStepMs);
        delayMs.add(second, ms, readings);
        delays[step] = (delays[step] ?? 0) + readings;
      }
    });
    socket.send = (text) => {
      const { result } = JSON.parse(text) as Frame;
      if (!result) return;
      counter.add(result);
      for (const host of consumers) this.#stress.hop(gatewayHost(), host);
    };
    return counter;
  }

  /** Called every second, since a tree keeps only its latest events. */
  #noteTakeovers(): void {
    for (const incarnation of this.#incarnations)
      for (const { type, cell, time } of chosenDirectory(this.cluster, incarnation)!.tree.events)
        if (type === "failover") this.#takeovers.add(`${incarnation} ${cell} ${time}`);
  }

  #sample(second: number): void {
    const { crossings, links } = this.#stress.take();
    if (links > 0) this.#outcome.stress.add(second, crossings / links, links);
    for (const incarnation of this.#incarnations)
      this.#outcome.leaves.add(second, leavesOf(chosenDirectory(this.cluster, incarnation)!.tree).length);
  }
}
