import { deepStrictEqual, ok } from "node:assert";
import { succeeds } from "../../../cluster/errors.ts";
import { catalogEntries, directoryRegister, editDirectory, nameRegister } from "../../../cluster/registers/client.ts";
import type { Directory } from "../../../core/protocol/metadata/directory.ts";
import { hostIn, registerHosts } from "../../../core/protocol/names.ts";
import { hosts } from "../../../core/protocol/regions.ts";
import type { Caller } from "../../../runtime/port.ts";
import { chosenDirectory } from "../../checkers/registers.ts";
import { Cluster } from "../../platform/cluster.ts";
import { noFaults, randomFaults } from "../../platform/faults.ts";
import { Recorder, specimen } from "./recorder.ts";

const minuteMs = 60_000;
const incarnation = "trial";

/** Runs one seed. Throws if a check fails. Otherwise returns the cluster, which has the counts. */
export async function runTrial(seed: number): Promise<Cluster> {
  const cluster = new Cluster(seed, Date.UTC(2026, 0, 1));
  try {
    await new Trial(cluster).run();
  } catch (error) {
    const cause = cluster.bugs[0] ?? (error as Error).message;
    throw new Error(`${cause}\nReplay with: npm run sim -- register --seed ${seed}`, { cause: error });
  }
  return cluster;
}

/**
 * Runs bursts of clients on one directory or two catalog names, with pauses long enough for tombstones to be dropped.
 */
class Trial {
  readonly #cluster: Cluster;
  readonly #inCatalog: boolean;
  readonly #recorders: Map<string, Recorder>;
  #values = 0;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    this.#inCatalog = cluster.random.chance(0.4);
    this.#recorders = new Map((this.#inCatalog ? ["a", "b"] : ["directory"]).map((key) => [key, new Recorder()]));
  }

  async run(): Promise<void> {
    const cluster = this.#cluster;
    const { random, scheduler } = cluster;
    if (random.chance(0.7)) cluster.spreadOverTheWorld();
    cluster.faults = randomFaults(random);
    const callers = Array.from({ length: random.between(2, 5) }, () => cluster.worker(random.pick(hosts)));
    for (let burst = 0; burst < 6; burst++) {
      this.#breakNetwork();
      scheduler.after(random.between(0, 8000), () => random.chance(0.5) && this.#breakNetwork());
      await scheduler.run(Promise.all(callers.map((caller) => this.#client(caller))));
      await scheduler.run(scheduler.sleep(random.pick([0, 0, 2, 13, 25]) * minuteMs));
    }

    await scheduler.run(scheduler.sleep(8000));
    cluster.faults = noFaults;
    cluster.unreachable.clear();
    cluster.tamper = () => undefined;
    ok(await scheduler.runOut(5000), "Nobody asks, and the copies still make calls.");
    for (const [key, recorder] of this.#recorders) {
      const register = this.#register(cluster.worker(), key);
      await scheduler.run(recorder.update(register, () => null));
    }
    this.#checkHistories();
    ok(await scheduler.runOut(500), "All is deleted, and the copies still make calls.");
    const leaks = cluster.objects.filter(({ store }) => store.size > 0).map(({ name }) => name);
    await this.#readWithEachHostCut();
    this.#checkHistories();
    deepStrictEqual(leaks, [], `Storage was left behind: ${leaks}`);
    deepStrictEqual(cluster.bugs, []);
  }

  #checkHistories(): void {
    for (const [key, recorder] of this.#recorders) {
      const violation = recorder.violation();
      ok(!violation, `The history of ${key} is not linearizable: ${violation}`);
    }
  }

  /** A copy that has kept a deleted value brings it back only when it is one of the two that answer. */
  async #readWithEachHostCut(): Promise<void> {
    const cluster = this.#cluster;
    for (const cut of registerHosts) {
      const caller = cluster.worker(registerHosts.find((host) => host !== cut));
      cluster.unreachable.add(cut);
      for (const [key, recorder] of this.#recorders) {
        const start = recorder.tick();
        recorder.saw(start, await cluster.scheduler.run(this.#register(caller, key).read()));
      }
      cluster.unreachable.clear();
    }
  }

  #breakNetwork(): void {
    const cluster = this.#cluster;
    const { random } = cluster;
    const host = random.pick(registerHosts);
    const trouble = random.pick(["none", "cut", "cut", "deaf", "mute", "unanswering", "stragglers"]);
    cluster.note(`network: ${trouble}`);
    cluster.unreachable.clear();
    if (trouble === "cut") cluster.unreachable.add(host);
    cluster.tamper = ({ origin, name }) => {
      if (trouble === "stragglers" && random.chance(0.2)) return { delayMs: random.between(0, 30 * minuteMs) };
      if (origin === hostIn(name)) return undefined;
      if (trouble === "mute" && origin === host) return "request";
      if (hostIn(name) !== host) return undefined;
      return trouble === "deaf" ? "request" : trouble === "unanswering" ? "reply" : undefined;
    };
  }

  async #client(caller: Caller): Promise<void> {
    const cluster = this.#cluster;
    const { random } = cluster;
    for (let count = random.between(1, 5); count > 0; count--) {
      await caller.sleep(random.between(0, random.pick([10, 300, 3000])));
      const action = random.pick(["read", "read", "swap", "swap", "delete", this.#inCatalog ? "list" : "edit"]);
      const answered = await succeeds(() => this.#act(caller, action));
      cluster.note(`${action}: ${answered ? "answered" : "failed"}`);
    }
  }

  async #act(caller: Caller, action: string): Promise<void> {
    const { random } = this.#cluster;
    const [key, recorder] = random.pick([...this.#recorders]);
    const register = this.#register(caller, key);
    if (action === "swap") return recorder.update(register, () => specimen(++this.#values, key));
    if (action === "delete") return recorder.update(register, () => null);
    if (action === "edit") {
      const handover = (recorder.latest?.createdAt ?? 0) * 1000 + random.between(0, 2);
      return recorder.edit(handover, (edit) => editDirectory(caller, incarnation, edit));
    }
    if (action === "list") {
      const starts = [...this.#recorders].map(([name, each]) => ({ name, each, start: each.tick() }));
      const values = (await catalogEntries(caller)) as unknown as Directory[];
      for (const { name, each, start } of starts) each.saw(start, values.find(({ stream }) => stream === name) ?? null);
      return;
    }
    const start = recorder.tick();
    const value = await register.read();
    recorder.saw(start, value);
    const chosen = this.#inCatalog ? undefined : chosenDirectory(this.#cluster, incarnation);
    if (value && chosen?.createdAt === value.createdAt)
      ok(chosen.version >= value.version, "The checkers' view is behind.");
  }

  /** The catalog does not look inside its values, so it is given the same values as the directory. */
  #register(caller: Caller, key: string): ReturnType<typeof directoryRegister> {
    return this.#inCatalog ? (nameRegister(caller, key) as never) : directoryRegister(caller, incarnation);
  }
}
