import { Failure } from "../../../cluster/errors.ts";
import { registerHosts } from "../../../core/protocol/names.ts";
import type { Region } from "../../../core/protocol/regions.ts";
import { bucketOf, slotOf } from "../../../core/tree/slots.ts";
import { Cluster } from "../../platform/cluster.ts";
import { Random } from "../../platform/random.ts";
import { SimulatedWorker } from "../../platform/worker.ts";
import { type Outage, OutageWatch } from "./outages.ts";
import { scatteredGeography, senderRegions } from "./world.ts";

export const hostCount = 80;
export const roundMs = 20_000;
export const rounds = 30;
const warmMs = 60_000;
const healMs = 180_000;
/** Each reading is its own group, so this rate keeps the rendezvous busy enough to keep all its replicas. */
const traffic = { everyMs: 400, readings: 3 } as const;
const resendMs = 1000;
const source = "sensor";

export interface Trial {
  outages: Outage[];
  acknowledged: number;
  /** Acknowledged readings that no result counts (`lost`), or that are counted more than once (`repeated`). */
  lost: number;
  repeated: number;
  bugs: string[];
}

/** Each round, `share` of the hosts leave, and those of the round before come back with their storage. */
export async function runTrial(seed: number, share: number, replicas: number): Promise<Trial> {
  const cluster = new Cluster(seed, Date.UTC(2026, 0, 1));
  const { scheduler, unreachable } = cluster;
  // Separate from the cluster's randomness, so that the same hosts leave whatever the number of replicas.
  const random = new Random(seed);
  cluster.geography = scatteredGeography(hostCount, random);
  cluster.spreadOverTheWorld();
  const control = new SimulatedWorker(cluster);
  const watches: OutageWatch[] = [];
  cluster.observers.push(({ role }) => {
    if (role === "directory") for (const watch of watches) watch.directoryAnswered();
  });
  let sending = true;

  /** Returns how often the results count each acknowledged reading. */
  const runStream = async (region: Region): Promise<number[]> => {
    const query = `ids-${region}`;
    await control.putStream(region, { region, replicas });
    await control.putQuery(query, `SELECT id, COUNT(*) AS n FROM ${region} GROUP BY id WINDOW 10s`);
    const { incarnation } = await control.directory(region);
    const watch = new OutageWatch(cluster, incarnation, slotOf(region, bucketOf(source)));
    watches.push(watch);
    const worker = new SimulatedWorker(cluster, region);
    const acknowledged: number[] = [];
    const post = async (ids: number[], time: number): Promise<void> => {
      const readings = ids.map((id) => ({ id, source, time: time - (id % traffic.readings) }));
      const outcome = await worker.send(region, readings, undefined, region).catch((error) => {
        if (!(error instanceof Failure) || error.status !== 503) throw error;
      });
      if (!outcome) return scheduler.sleep(resendMs).then(() => post(ids, time));
      acknowledged.push(...ids.filter((_, index) => !outcome.problems.some((problem) => problem.index === index)));
      watch.acknowledged();
    };
    const posts: Promise<void>[] = [];
    for (let nextId = 0; sending; await scheduler.sleep(traffic.everyMs)) {
      const ids = Array.from({ length: traffic.readings }, () => nextId++);
      posts.push(post(ids, scheduler.now));
    }
    await Promise.all(posts);
    await scheduler.sleep(healMs);
    const counts = new Map<unknown, number>();
    for (const { rows } of await control.results(query))
      for (const { id, n } of rows) counts.set(id, (counts.get(id) ?? 0) + Number(n));
    return acknowledged.map((id) => counts.get(id) ?? 0);
  };

  const churn = async () => {
    const hosts = cluster.geography.seed.hosts.map(({ location }) => location);
    await scheduler.sleep(warmMs);
    for (let round = 0; round < rounds; round++, await scheduler.sleep(roundMs)) {
      const present = hosts.filter((host) => !unreachable.has(host) && !registerHosts.includes(host));
      unreachable.clear();
      while (unreachable.size < Math.round(share * hostCount)) unreachable.add(random.pick(present));
      for (const watch of watches) watch.hostsChanged();
    }
    unreachable.clear();
    for (const watch of watches) watch.hostsChanged();
    sending = false;
  };

  const [streams] = await scheduler.run(Promise.all([Promise.all(senderRegions.map(runStream)), churn()]));
  const counts = streams.flat();
  return {
    outages: watches.flatMap(({ outages }) => outages),
    acknowledged: counts.length,
    lost: counts.filter((count) => count === 0).length,
    repeated: counts.filter((count) => count > 1).length,
    bugs: cluster.bugs,
  };
}
