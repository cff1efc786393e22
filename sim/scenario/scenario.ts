import { deepStrictEqual, ok } from "node:assert";
import { directoryRegister } from "../../cluster/registers/client.ts";
import { hostIn } from "../../core/protocol/names.ts";
import { hosts } from "../../core/protocol/regions.ts";
import { splitBranch, unplaced } from "../../core/tree/changes.ts";
import { childrenOf, rootId } from "../../core/tree/tree.ts";
import { checkAnswers, checkCountedOnce, checkSources, witnessSql } from "../checkers/checkers.ts";
import { Exceptions } from "../checkers/exceptions.ts";
import { TreeWatch } from "../checkers/tree-watch.ts";
import type { Cluster } from "../platform/cluster.ts";
import { noFaults, randomFaults } from "../platform/faults.ts";
import { Alerting } from "./alerting.ts";
import { Audience } from "./audience.ts";
import { checkDerived, type Derived, randomJoin, randomRollUp } from "./derived.ts";
import { sabotageHandovers } from "./handover-faults.ts";
import { type Question, randomQuestion, rollingWindows } from "./questions.ts";
import type { Script } from "./script.ts";
import { Sender, wrongClockMs } from "./sender.ts";
import { Stage } from "./stage.ts";

/** The wait after traffic ends, which covers the last late alarm, the longest back-off and the last window. */
const settleMs = 120_000;
/** Revisions of old windows take longer than `settleMs`, so failed checks are retried. */
const patience = { pauseMs: 60_000, retries: 4 };

/** Runs one seed. Throws if a checker fails. Otherwise returns the cluster, which has the counts. */
export async function runScenario(seed: number, script: Script = {}): Promise<Cluster> {
  const stage = new Stage(seed, script);
  try {
    await new Scenario(stage, script).run();
  } catch (error) {
    const cause = stage.cluster.bugs[0] ?? (error as Error).message;
    throw new Error(`${cause}\nReplay with: npm run sim -- --seed ${seed}`, { cause: error });
  }
  return stage.cluster;
}

/** Runs senders, query changes and subscribers on one stream under faults, then heals the cluster and checks it. */
class Scenario {
  readonly #stage: Stage;
  readonly #script: Script;
  readonly #queries = new Map<string, { question: Question; madeAt: number }>();
  readonly #public: Audience;
  readonly #exceptions: Exceptions;
  /** The query over queries, which the alert reads. */
  readonly #derived: Derived;
  readonly #alerting: Alerting;
  #derivedAt = 0;

  constructor(stage: Stage, script: Script) {
    this.#stage = stage;
    this.#script = script;
    this.#public = new Audience(stage);
    this.#exceptions = new Exceptions(stage);
    this.#derived = (script.derived ?? stage.random.pick([randomJoin, randomRollUp]))(stage.random, stage.stream);
    this.#alerting = new Alerting(stage);
  }

  async run(): Promise<void> {
    const stage = this.#stage;
    const { cluster, random, stream } = stage;
    const { scheduler } = cluster;
    await scheduler.run(this.#setUp());
    stage.begin();
    cluster.faults = this.#script.faults ?? randomFaults(random);
    sabotageHandovers(cluster, new TreeWatch(cluster), random.pick([0, 0.1, 0.3]), stage.endMs);
    scheduler.after(stage.endMs - stage.now, () => {
      cluster.faults = noFaults;
    });
    const senders = Array.from({ length: random.between(1, 4) }, () => new Sender(stage).run());
    const weather = this.#script.weather?.(stage) ?? this.#weather();
    await scheduler.run(Promise.all([...senders, this.#author(), this.#gardener(), weather, this.#public.run()]));
    await scheduler.run(this.#settle());

    await scheduler.run(Promise.all([this.#public.leave(), this.#alerting.delete()]));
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
    // Region objects store facts about hosts, which outlive any stream.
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
    const { rolling } = this.#script;
    await this.#addQuery("rolling", randomQuestion(random, stream, rolling ? [rolling] : rollingWindows));
    if (random.chance(0.5)) await this.#addQuery("spare-first", randomQuestion(random, stream));
    for (const [name, question] of Object.entries(this.#derived.inputs)) await this.#addQuery(name, question);
    await worker.putQuery("derived", this.#derived.sql);
    this.#derivedAt = this.#stage.now;
    await this.#alerting.put("derived");
    this.#public.follow("derived");
    this.#public.follow("rolling");
    if (this.#script.filter) this.#public.watch(this.#script.filter);
  }

  async #addQuery(name: string, question: Question): Promise<void> {
    const stage = this.#stage;
    await stage.insist(() => stage.worker.putQuery(name, question.sql));
    this.#queries.set(name, { question, madeAt: stage.sent.length > 0 ? stage.now : 0 });
  }

  /** Adds and deletes queries, seals, and changes `lateness` and `wait`, while the senders are running. */
  async #author(): Promise<void> {
    const stage = this.#stage;
    const { random, stream } = stage;
    for (let count = 0; !stage.over; count++) {
      await stage.pause(20_000);
      const action = random.pick(["add", "add", "delete", "retime"]);
      const spare = [...this.#queries.keys()].filter((name) => name.startsWith("spare-"));
      if (action === "add") await this.#addQuery(`spare-${count}`, randomQuestion(random, stream));
      else if (action === "delete" && spare.length > 0) {
        const name = random.pick(spare);
        this.#queries.delete(name);
        await stage.insist(() => stage.worker.deleteQuery(name)).catch((error) => ok(error.status === 404, error));
      } else if (stage.settings.clock === "manual") {
        const through = stage.now - random.between(0, 30_000);
        stage.lateness.seal(stage.now, through);
        await stage.insist(() => stage.worker.seal(stream, through));
      } else {
        const change = { lateness: random.pick(["5s", "1m", "10m"]), wait: random.pick(["0s", "1s", "15s"]) };
        stage.lateness.set(stage.now, change.lateness);
        await stage.insist(() => stage.worker.putStream(stream, change));
      }
    }
  }

  /** These trees are too small to need inner cells, so this splits a branch as an overloaded parent would. */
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
          // New cells go on random hosts, so that they have a reason to move.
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

  /** Cuts hosts off in one or both directions. It prefers hosts that have a cell or rendezvous of the stream. */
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

  async #settle(): Promise<void> {
    const { worker, cluster, stream, settings } = this.#stage;
    await cluster.scheduler.sleep(this.#script.settleMs ?? settleMs);
    if (settings.clock === "manual") {
      await worker.seal(stream, this.#stage.now + wrongClockMs);
      // Gives the results time to reach the queries that read them.
      await cluster.scheduler.sleep(5000);
    }
    for (let retry = 0; ; retry++) {
      try {
        return await this.#check();
      } catch (error) {
        if (retry === patience.retries || this.#script.settleMs !== undefined) throw error;
        cluster.note("minutes more to settle");
        await cluster.scheduler.sleep(patience.pauseMs);
      }
    }
  }

  async #check(): Promise<void> {
    const { worker, cluster, stream, settings, sent, lateness } = this.#stage;
    const exceptions = this.#exceptions;
    const { maxGroups } = settings;
    for (const reading of sent) lateness.checkReplies(reading);
    const witness = await worker.results("witness");
    const counted = checkCountedOnce(sent, witness, (reading) => exceptions.timesCounted(reading));
    const { tally, lost } = await worker.describe(stream);
    deepStrictEqual({ accepted: tally.counts.accepted, lost }, { accepted: counted.length, lost: 0 });
    checkSources(await worker.sources(stream), counted, (reading) => exceptions.mayBeUnlisted(reading));

    const histories = new Map([["witness", { results: witness, readings: counted }]]);
    for (const [name, { question, madeAt }] of this.#queries) {
      const results = await worker.results(name);
      checkAnswers(question, results, counted, { madeAt, maxGroups });
      histories.set(name, { results, readings: counted.filter(question.passes) });
    }
    const derived = await worker.results("derived");
    checkDerived(this.#derived, derived, counted, { madeAt: this.#derivedAt, maxGroups });
    histories.set("derived", { results: derived, readings: counted.filter(({ time }) => time > this.#derivedAt) });
    for (const { results } of histories.values()) exceptions.checkFlags(results);

    await cluster.scheduler.sleep(15_000);
    this.#alerting.check(this.#derived, derived, this.#public.heard("derived"));
    this.#public.check(histories, exceptions);

    const revised = (name: string) => histories.get(name)!.results.filter(({ revision }) => revision > 1).length;
    const ids = new Set(counted.map(({ id }) => id));
    cluster.note("readings counted", counted.length);
    cluster.note("readings counted twice, after a failover", counted.length - ids.size);
    cluster.note("windows revised", revised("witness"));
    cluster.note("windows revised, rolling", revised("rolling"));
    cluster.note(
      `windows revised, of a ${this.#derived.sql.includes("JOIN") ? "join" : "roll-up"}`,
      revised("derived"),
    );
    cluster.note("changes told by an alert", this.#alerting.changes.length);
  }
}
