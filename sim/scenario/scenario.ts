import { deepStrictEqual, ok } from "node:assert";
import { directoryRegister } from "../../cluster/registers/client.ts";
import { hostIn } from "../../core/protocol/names.ts";
import { hosts } from "../../core/protocol/regions.ts";
import type { Result } from "../../core/protocol/schemas/replies.ts";
import { splitBranch, unplaced } from "../../core/tree/changes.ts";
import { childrenOf, rootId } from "../../core/tree/tree.ts";
import {
  checkAnswers,
  checkForgotten,
  checkSources,
  checkWitness,
  type History,
  witnessSql,
} from "../checkers/checkers.ts";
import { FailoverWatch } from "../checkers/failover-watch.ts";
import { RawDelivery } from "../checkers/raw-delivery.ts";
import { regionsOf, type Sent } from "../checkers/sent.ts";
import { TreeWatch } from "../checkers/tree-watch.ts";
import { sum } from "../experiments/support/statistics.ts";
import type { Cluster } from "../platform/cluster.ts";
import { noFaults, randomFaults } from "../platform/faults.ts";
import { Alerting } from "./alerting.ts";
import { ArchiveUser } from "./archive-user.ts";
import { ScenarioContext } from "./context.ts";
import { checkDerived, type DerivedModel, randomJoin, randomRollUp } from "./derived-model.ts";
import { sabotageHandovers } from "./handover-faults.ts";
import type { ScenarioOptions } from "./options.ts";
import { aimedOutage } from "./outages.ts";
import { Queries } from "./queries.ts";
import { randomQuery, rollingWindows } from "./query-model.ts";
import { Sender, wrongClockMs } from "./sender.ts";
import { checkSeries, seriesSql } from "./series-model.ts";
import { SubscriberPool } from "./subscriber-pool.ts";

/** The wait after traffic ends, which covers the last late alarm, the longest back-off and the last window. */
const settleMs = 120_000;
/** Revisions of old windows take longer than `settleMs`, so failed checks are retried. */
const recheck = { pauseMs: 60_000, retries: 4 };

/** Runs one seed. Throws if a checker fails. Otherwise returns the cluster, which has the counts. */
export async function runScenario(seed: number, options: ScenarioOptions = {}): Promise<Cluster> {
  const context = new ScenarioContext(seed, options);
  try {
    await new Scenario(context, options).run();
  } catch (error) {
    const cause = context.cluster.bugs[0] ?? (error as Error).message;
    throw new Error(`${cause}\nReplay with: npm run sim -- ${options.series ? "series " : ""}--seed ${seed}`, {
      cause: error,
    });
  }
  return context.cluster;
}

/** Runs senders, readers, query changes and subscribers on one stream under faults, then heals the cluster and checks it. */
class Scenario {
  readonly #context: ScenarioContext;
  readonly #options: ScenarioOptions;
  readonly #queries: Queries;
  readonly #archive: ArchiveUser;
  readonly #subscribers: SubscriberPool;
  readonly #raw: RawDelivery;
  /** The query over queries, which the alert reads. */
  readonly #derived: DerivedModel;
  readonly #alerting: Alerting;
  #derivedAgain = false;
  /** By source, when the last request that succeeded in forgetting it was sent. 0 if only one that failed may have. */
  readonly #forgotten = new Map<string, number>();

  constructor(context: ScenarioContext, options: ScenarioOptions) {
    this.#context = context;
    this.#options = options;
    this.#subscribers = new SubscriberPool(context);
    const failovers = new FailoverWatch(context.cluster, (result) => this.#checkRevision(result));
    this.#raw = new RawDelivery(context, failovers.ofLeaves);
    this.#queries = new Queries(context);
    this.#archive = new ArchiveUser(context);
    this.#derived = (options.derived ?? context.random.pick([randomJoin, randomRollUp]))(
      context.random,
      context.stream,
    );
    this.#alerting = new Alerting(context);
  }

  async run(): Promise<void> {
    const context = this.#context;
    const { cluster, random, stream } = context;
    const { scheduler } = cluster;
    await scheduler.run(this.#setUp());
    context.begin();
    cluster.faults = this.#options.faults ?? randomFaults(random);
    sabotageHandovers(cluster, new TreeWatch(cluster), random.pick([0, 0.1, 0.3]), context.endMs);
    if (this.#options.stalled) this.#stall(this.#options.stalled);
    scheduler.after(context.endMs - context.now, () => {
      cluster.faults = noFaults;
    });
    context.deletions.lingerMs = cluster.faults.delay > 0 ? cluster.faults.delayMsMax : 100;
    const senders = Array.from({ length: random.between(1, 4) }, () => new Sender(context));
    const users = [...senders.map((sender) => sender.run()), this.#archive.run(this.#options.deletions)];
    const aims = this.#options.cuts === undefined && random.chance(0.3);
    const cuts = this.#options.cutHosts?.(context) ?? (aims ? aimedOutage(context) : this.#cutHosts());
    await scheduler.run(
      Promise.all([...users, this.#changeQueries(), this.#splitBranches(), cuts, this.#subscribers.run()]),
    );
    await scheduler.run(this.#settle(() => this.#checkEverything()));

    await scheduler.run(Promise.all([this.#subscribers.leave(), this.#alerting.delete()]));
    await this.#checkIdle();
    if (random.chance(0.3) && this.#options.settleMs === undefined) {
      await scheduler.run(this.#comeBack(senders));
      await this.#checkIdle();
    }

    await scheduler.run(context.worker.deleteStream(stream));
    ok(await scheduler.runOut(2000), "The stream is deleted, and still makes calls.");
    // Region objects store facts about hosts, which outlive any stream.
    const leaks = cluster.objects
      .filter(({ role }) => role !== "region")
      .flatMap(({ name, store }) => store.keys({ from: "", to: "~" }).map((key) => `${name} ${key}`));
    deepStrictEqual(leaks, [], `Storage was left behind: ${leaks}`);
    deepStrictEqual([...cluster.bucket.files.keys()], [], "Files were left behind.");
    deepStrictEqual(cluster.bugs, []);
  }

  #stall(shares: Record<string, number>): void {
    const context = this.#context;
    const { cluster, random } = context;
    const { tamper } = cluster;
    cluster.tamper = (message) =>
      !context.over && random.chance(shares[message.envelope.method] ?? 0)
        ? { delayMs: random.between(0, 20_000) }
        : tamper(message);
  }

  /** Runs until nothing is left to do, which must leave the stream small and the bucket with only its listed files. */
  async #checkIdle(): Promise<void> {
    const { cluster, worker, stream } = this.#context;
    const { scheduler } = cluster;
    ok(await scheduler.runOut(5000), "The stream is idle, and still makes calls.");
    const holding = (kind: string) => cluster.objects.filter(({ role, store }) => role === kind && store.size > 0);
    const { tree } = await scheduler.run(worker.directory(stream));
    ok(tree.cells.length === 1 && holding("cell").length <= 1, "The stream is idle, and still has more than one cell.");
    ok(holding("rendezvous").length <= 2, "The stream is idle, and its rendezvous still has more than one replica.");
    const [serving] = [...holding("matcher"), ...holding("gateway")];
    ok(!serving, `Nobody subscribes, and ${serving?.name} still stores something.`);
    const listed = await scheduler.run(worker.files(stream));
    const files = [...cluster.bucket.files.keys()].filter((key) => key.startsWith("streams/"));
    deepStrictEqual(files.sort(), listed.map(({ key }) => key).sort(), "The bucket has a stray file, or lacks one.");
    ok(
      listed.every(({ form }) => form === "parquet"),
      "The stream is idle, and has a segment that is not compacted.",
    );
  }

  /** Hours later, when only the archive remembers: resends, backlogs and a new query. */
  async #comeBack(senders: Sender[]): Promise<void> {
    const context = this.#context;
    await context.cluster.scheduler.sleep(3_600_000);
    context.endMs = context.now;
    await Promise.all([...senders.map((sender) => sender.comeBack()), this.#queries.putSpare()]);
    await this.#settle(() => this.#checkCounts());
    context.cluster.note("returns after hours");
  }

  async #setUp(): Promise<void> {
    const { worker, stream, settings, random } = this.#context;
    await worker.putStream(stream, settings);
    await worker.putQuery("witness", witnessSql(stream));
    const { rolling, series } = this.#options;
    if (series) await worker.putQuery("series", seriesSql(stream), undefined, "all");
    await this.#queries.put("rolling", randomQuery(random, stream, rolling ? [rolling] : rollingWindows));
    if (random.chance(0.5)) await this.#queries.putSpare();
    for (const [name, model] of Object.entries(this.#derived.inputs)) await this.#queries.put(name, model);
    await worker.putQuery("derived", this.#derived.sql);
    await this.#alerting.put("derived");
    this.#subscribers.follow("derived");
    this.#subscribers.follow("rolling");
    if (this.#options.filter) this.#subscribers.watch(this.#options.filter);
  }

  /** Adds, edits and deletes queries, seals, and changes `lateness` and `wait`, while the senders are running. */
  async #changeQueries(): Promise<void> {
    const context = this.#context;
    const { random, stream, settings } = context;
    while (!context.over) {
      await context.pause(20_000);
      const action = random.pick(["add", "add", "edit", "delete", "retime", "derive", "forget"]);
      if (action === "add" || action === "edit") await this.#queries.putSpare({ edit: action === "edit" });
      else if (action === "delete") await this.#queries.deleteSpare();
      else if (action === "derive") await this.#deriveAgain();
      else if (action === "forget") await this.#forgetSource();
      else if (settings.clock === "manual") {
        const through = context.now - random.between(0, 30_000);
        context.lateness.seal(context.now, through);
        await context.withRetries(() => context.worker.seal(stream, through));
      } else {
        const lateness = settings.lateness ? random.pick(["5s", "1m", "10m", null]) : null;
        const change = { lateness, wait: random.pick(["0s", "1s", "15s"]) };
        context.lateness.set(context.now, lateness);
        await context.withRetries(() => context.worker.putStream(stream, change));
      }
    }
  }

  async #forgetSource(): Promise<void> {
    const context = this.#context;
    const source = `s${context.random.between(1, 8)}`;
    const sentAt = context.now;
    this.#forgotten.set(source, this.#forgotten.get(source) ?? 0);
    const forget = () =>
      context.worker.forgetSource(context.stream, source).then(() => this.#forgotten.set(source, sentAt));
    await context.withRetries(forget, { once: true }).catch((error) => ok(error.status === 404, error));
  }

  /** Makes the query over queries a second time, now that its inputs have a past. */
  async #deriveAgain(): Promise<void> {
    const context = this.#context;
    await context.withRetries(() => context.worker.putQuery("derived-again", this.#derived.sql, undefined, "all"));
    this.#derivedAgain = true;
  }

  /** These trees are too small to need inner cells, so this splits a branch as an overloaded parent would. */
  async #splitBranches(): Promise<void> {
    const context = this.#context;
    while (!context.over && context.settings.cellCapacity !== undefined) {
      await context.pause(10_000);
      const found = await context.withRetries(() => context.worker.directory(context.stream));
      const parent = context.random.pick([
        rootId,
        ...found!.tree.cells.filter(({ level }) => level > 0).map(({ id }) => id),
      ]);
      const moved = childrenOf(found!.tree, parent)
        .map(({ id }) => id)
        .slice(0, 2);
      const register = directoryRegister(context.cluster.worker(), found!.incarnation);
      const change = () =>
        register.update((directory) => {
          const tree = splitBranch(directory!.tree, parent, moved, { time: context.now, reason: "It was told to" });
          // New cells go on random hosts, so that they have a reason to move.
          const cells = tree.cells.map((cell) =>
            cell.host === unplaced ? { ...cell, host: context.random.pick(hosts) } : cell,
          );
          return tree === directory!.tree
            ? directory
            : { ...directory!, version: directory!.version + 1, tree: { ...tree, cells } };
        });
      await context.withRetries(change, { once: true });
    }
  }

  /** Cuts hosts off in one or both directions. It prefers hosts that have a cell, a rendezvous or an operator. */
  async #cutHosts(): Promise<void> {
    const context = this.#context;
    const { cluster, random } = context;
    for (let cuts = this.#options.cuts ?? random.pick([0, 1, 1, 3]); cuts > 0; cuts--) {
      await context.pause((context.endMs - context.now) / cuts);
      if (context.over) return;
      const inUse = cluster.objects.filter(
        ({ role, store }) => ["cell", "rendezvous", "operator"].includes(role) && store.size > 0,
      );
      const host = random.chance(0.8) && inUse.length > 0 ? hostIn(random.pick(inUse).name)! : random.pick(hosts);
      const kind = random.pick(["unreachable", "unreachable", "deaf", "mute"]);
      cluster.note(`fault: host ${kind}`);
      cluster[kind].add(host);
      await cluster.scheduler.sleep(random.between(2000, 45_000));
      cluster[kind].delete(host);
    }
  }

  async #settle(check: () => Promise<unknown>): Promise<unknown> {
    const { worker, cluster, stream, settings } = this.#context;
    await cluster.scheduler.sleep(this.#options.settleMs ?? settleMs);
    if (settings.clock === "manual") {
      const through = this.#context.now + wrongClockMs;
      this.#context.lateness.seal(this.#context.now, through);
      await worker.seal(stream, through);
      // Gives the results time to reach the queries that read them.
      await cluster.scheduler.sleep(5000);
    }
    for (let retry = 0; ; retry++) {
      try {
        return await check();
      } catch (error) {
        if (retry === recheck.retries || this.#options.settleMs !== undefined) throw error;
        cluster.note("minutes more to settle");
        await cluster.scheduler.sleep(recheck.pauseMs);
      }
    }
  }

  /** Checks that the readings, every query's results and an answer of `/v1/sql` all agree with what was sent. */
  async #checkCounts() {
    const { worker, stream, settings, sent, lateness, deletions, random } = this.#context;

    const { maxGroups } = settings;
    for (const reading of sent) lateness.checkReplies(reading);
    const counted = await this.#archive.stored();
    const witness = await worker.results("witness");
    checkWitness(witness, counted);
    const { tally } = await worker.describe(stream);
    // A deletion may come before the search for repeats, and then takes each region's copy.
    const timesDeleted = (reading: Sent) => deletions.timesDeleted(reading) * regionsOf(reading);
    const deleted = sum(sent.map(timesDeleted));
    const uncounted = tally.counts.accepted - counted.length;
    ok(uncounted >= 0 && uncounted <= deleted, `The stream counts ${uncounted} readings more than it has.`);
    const sources = await worker.sources(stream);
    checkForgotten(sources, this.#forgotten, sent, deletions.lingerMs);
    const listed = sources.filter(({ id }) => !this.#forgotten.has(id));
    const remembered = { sent, counted: counted.filter(({ source }) => !this.#forgotten.has(source)) };
    checkSources(listed, remembered, timesDeleted);

    const histories = new Map<string, History>([
      ["witness", { results: witness, readings: counted }],
      ...(await this.#queries.check(counted)),
    ]);
    for (const name of this.#derivedAgain ? ["derived", "derived-again"] : ["derived"]) {
      const results = await worker.results(name);
      checkDerived(this.#derived, results, counted, maxGroups);
      histories.set(name, { results, readings: counted });
    }

    if (this.#options.series) {
      checkSeries("The query of series", await worker.results("series"), counted);
      checkSeries("/v1/sql", await worker.ask(seriesSql(stream)), counted);
    }
    const asked = randomQuery(random, stream);
    const answers = await worker.ask(asked.sql);
    checkAnswers(asked, answers, counted, { madeAt: 0, from: -Infinity, maxGroups });
    return { counted, histories };
  }

  /** No revision counts a reading twice, unless it came from two regions or was sent again after a deletion. */
  #checkRevision({ query, start, revision, rows }: Result): void {
    const { sent, deletions, cluster } = this.#context;
    const seen = query === "witness" ? ((rows[0]?.seen ?? []) as { value: number }[]).map(({ value }) => value) : [];
    for (const id of seen.filter((each, index) => seen.indexOf(each) < index)) {
      const times = seen.filter((each) => each === id).length;
      if (times > regionsOf(sent[id]!) * (1 + deletions.timesDeleted(sent[id]!)))
        cluster.bugs.push(`Reading ${id} counts ${times} times in revision ${revision} of the window at ${start}.`);
    }
  }

  async #checkEverything(): Promise<void> {
    const { cluster } = this.#context;
    const { counted, histories } = await this.#checkCounts();
    await cluster.scheduler.sleep(15_000);
    this.#alerting.check(histories.get("derived")!.results);
    this.#subscribers.check(histories, this.#raw);
    const revised = (name: string) => histories.get(name)!.results.filter(({ revision }) => revision > 1).length;

    cluster.note("readings counted", counted.length);
    cluster.note(
      "readings counted, and sent from several regions",
      counted.filter((each) => regionsOf(each) > 1).length,
    );
    cluster.note("windows revised", revised("witness"));
    cluster.note("windows revised, rolling", revised("rolling"));
    cluster.note(
      `windows revised, of a ${this.#derived.sql.includes("JOIN") ? "join" : "roll-up"}`,
      revised("derived"),
    );
    cluster.note("changes told by an alert", this.#alerting.changes().length);
  }
}
