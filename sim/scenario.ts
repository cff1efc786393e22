import { deepStrictEqual, ok } from "node:assert";
import { hostIn } from "../core/protocol/names.ts";
import { hosts } from "../core/protocol/regions.ts";
import { splitBranch, unplaced } from "../core/tree/changes.ts";
import { childrenOf, rootId } from "../core/tree/tree.ts";
import { directoryRegister } from "../durable-objects/kit/registers.ts";
import { checkAnswers, checkCountedOnce, checkSources, witnessSql } from "./checkers.ts";
import type { Cluster } from "./cluster.ts";
import { FailoverWatch } from "./failover-watch.ts";
import { noFaults, randomFaults } from "./faults.ts";
import { Public } from "./public.ts";
import { type Question, randomQuestion } from "./questions.ts";
import { sabotageHandovers } from "./saboteur.ts";
import { Sender } from "./sender.ts";
import { Stage } from "./stage.ts";
import { TreeWatch } from "./tree-watch.ts";

/** Runs one seed. Throws what a checker finds; otherwise returns the cluster, for its counts. */
export async function runScenario(seed: number): Promise<Cluster> {
  const stage = new Stage(seed);
  try {
    await new Scenario(stage).run();
  } catch (error) {
    const cause = stage.cluster.bugs[0] ?? (error as Error).message;
    throw new Error(`${cause}\nReplay with: npm run sim -- --seed ${seed}`, { cause: error });
  }
  return stage.cluster;
}

/** Senders, query authors and subscribers at work on one stream while things break; then healing, and the checks. */
class Scenario {
  readonly #stage: Stage;
  readonly #queries = new Map<string, { question: Question; madeAt: number }>();
  readonly #public: Public;
  readonly #failovers: FailoverWatch;

  constructor(stage: Stage) {
    this.#stage = stage;
    this.#public = new Public(stage);
    this.#failovers = new FailoverWatch(stage.cluster);
  }

  async run(): Promise<void> {
    const stage = this.#stage;
    const { cluster, random, stream } = stage;
    const { scheduler } = cluster;
    await scheduler.run(this.#setUp());
    cluster.faults = randomFaults(random);
    sabotageHandovers(cluster, new TreeWatch(cluster), random.pick([0, 0.1, 0.3]), stage.endMs);
    scheduler.after(stage.endMs - stage.now, () => {
      cluster.faults = noFaults;
    });
    const senders = Array.from({ length: random.between(1, 4) }, () => new Sender(stage).run());
    await scheduler.run(
      Promise.all([...senders, this.#author(), this.#gardener(), this.#weather(), this.#public.run()]),
    );
    await scheduler.run(this.#check());

    await scheduler.run(this.#public.leave());
    ok(await scheduler.runOut(5000), "The stream is idle, and still makes calls.");
    const { tree } = await scheduler.run(stage.worker.directory(stream));
    const holding = (kind: string) =>
      cluster.objects.filter(({ role, store }) => role === kind && store.size > 0).length;
    ok(tree.cells.length === 1 && holding("cell") <= 1, "The stream is idle, and still has more than one cell.");
    ok(holding("rendezvous") <= 2, "The stream is idle, and its rendezvous still has more than one replica.");
    const serving = cluster.objects.find(
      ({ role, store }) => (role === "matcher" || role === "gateway") && store.size > 0,
    );
    ok(!serving, `Nobody subscribes, and ${serving?.name} still stores something.`);
    await scheduler.run(stage.worker.deleteStream(stream));
    ok(await scheduler.runOut(2000), "The stream is deleted, and still makes calls.");
    // What is known of the hosts belongs to no stream.
    const leaks = cluster.objects
      .filter(({ role }) => role !== "region")
      .flatMap(({ name, store }) => store.keys({ from: "", to: "~" }).map((key) => `${name} ${key}`));
    deepStrictEqual(leaks, [], `Storage was left behind: ${leaks}`);
    deepStrictEqual(cluster.bugs, []);
  }

  async #setUp(): Promise<void> {
    const { worker, stream, settings, random } = this.#stage;
    await worker.putStream(stream, settings);
    await worker.putQuery("witness", witnessSql(stream));
    for (let count = random.between(1, 3); count > 0; count--) await this.#addQuery(`first-${count}`, false);
  }

  async #addQuery(name: string, midway: boolean): Promise<void> {
    const stage = this.#stage;
    const question = randomQuestion(stage.random, stage.stream);
    await stage.insist(() => stage.worker.putQuery(name, question.sql));
    this.#queries.set(name, { question, madeAt: midway ? stage.now : 0 });
  }

  /** Changes what the stream is asked, and how it keeps time, under the senders' feet. */
  async #author(): Promise<void> {
    const stage = this.#stage;
    const { random, stream } = stage;
    for (let count = 0; !stage.over; count++) {
      await stage.pause(20_000);
      const action = random.pick(["add", "add", "delete", "retime"]);
      if (action === "add") await this.#addQuery(`later-${count}`, true);
      else if (action === "delete" && this.#queries.size > 1) {
        const name = random.pick([...this.#queries.keys()]);
        this.#queries.delete(name);
        await stage.insist(() => stage.worker.deleteQuery(name)).catch((error) => ok(error.status === 404, error));
      } else if (stage.settings.clock === "manual") {
        const through = stage.now - random.between(0, 30_000);
        await stage.insist(() => stage.worker.seal(stream, through));
      } else {
        const change = { lateness: random.pick(["5s", "1m", "10m"]), wait: random.pick(["0s", "1s", "15s"]) };
        await stage.insist(() => stage.worker.putStream(stream, change));
      }
    }
  }

  /** These trees are too small to need inner cells, so this makes the change that an overloaded parent would. */
  async #gardener(): Promise<void> {
    const stage = this.#stage;
    while (!stage.over && stage.settings.cellCapacity !== undefined) {
      await stage.pause(10_000);
      const found = await stage.insist(() => stage.worker.directory(stage.stream));
      const parent = stage.random.pick([
        rootId,
        ...found!.tree.cells.filter(({ level }) => level > 0).map(({ id }) => id),
      ]);
      const moved = childrenOf(found!.tree, parent)
        .map(({ id }) => id)
        .slice(0, 2);
      const register = directoryRegister(stage.cluster.worker(), found!.incarnation);
      const change = () =>
        register.update((directory) => {
          const tree = splitBranch(directory!.tree, parent, moved, { time: stage.now, reason: "It was told to" });
          // On any host, so that they have cause to move.
          const cells = tree.cells.map((cell) =>
            cell.host === unplaced ? { ...cell, host: stage.random.pick(hosts) } : cell,
          );
          return tree === directory!.tree
            ? directory
            : { ...directory!, version: directory!.version + 1, tree: { ...tree, cells } };
        });
      await stage.insist(change, { once: true });
    }
  }

  /** Cuts hosts off, both ways or one, mostly those that the stream has something on. */
  async #weather(): Promise<void> {
    const stage = this.#stage;
    const { cluster, random } = stage;
    for (let cuts = random.pick([0, 1, 1, 3]); cuts > 0; cuts--) {
      await stage.pause((stage.endMs - stage.now) / cuts);
      if (stage.over) return;
      const inUse = cluster.objects.filter(
        ({ role, store }) => (role === "cell" || role === "rendezvous") && store.size > 0,
      );
      const host = random.chance(0.8) && inUse.length > 0 ? hostIn(random.pick(inUse).name)! : random.pick(hosts);
      const kind = random.pick(["unreachable", "unreachable", "deaf", "mute"]);
      cluster.note(`fault: host ${kind}`);
      cluster[kind].add(host);
      await cluster.scheduler.sleep(random.between(2000, 45_000));
      cluster[kind].delete(host);
    }
  }

  async #check(): Promise<void> {
    const { worker, cluster, stream, settings, sent } = this.#stage;
    // Time for the last late alarm, the longest back-off, and the last window.
    await cluster.scheduler.sleep(120_000);
    if (settings.clock === "manual") await worker.seal(stream, this.#stage.now + 7_200_000);
    const witness = await worker.results("witness");
    const counted = checkCountedOnce(sent, witness, (id) => this.#failovers.timesAllowed(id));
    const { tally, lost } = await worker.describe(stream);
    deepStrictEqual({ accepted: tally.counts.accepted, lost }, { accepted: counted.length, lost: 0 });
    // What a deposed leaf knew of its sources is handed on once, and may be lost on the way.
    if (this.#failovers.deposed.size === 0) checkSources(await worker.sources(stream), counted);
    for (const [name, { question, madeAt }] of this.#queries) {
      checkAnswers(question, await worker.results(name), counted, { madeAt, maxGroups: settings.maxGroups });
    }
    await cluster.scheduler.sleep(15_000);
    this.#public.check(witness, counted, this.#failovers.deposed.size > 0);
    cluster.note(
      "readings counted twice, after a failover",
      counted.length - new Set(counted.map(({ id }) => id)).size,
    );
    cluster.note("readings counted", counted.length);
    cluster.note("windows revised", witness.filter(({ revision }) => revision > 1).length);
  }
}
