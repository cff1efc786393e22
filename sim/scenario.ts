import { deepStrictEqual, ok } from "node:assert";
import type { Settings } from "../core/protocol/settings.ts";
import { Failure } from "../durable-objects/control/failure.ts";
import {
  checkAnswers,
  checkCountedOnce,
  checkReadingsHeard,
  checkResultsHeard,
  checkRevisions,
  type Sent,
  witnessSql,
} from "./checkers.ts";
import { Cluster } from "./cluster.ts";
import { noFaults, randomFaults } from "./faults.ts";
import { type Question, randomQuestion } from "./questions.ts";
import type { SimulatedSocket } from "./socket.ts";
import { SimulatedWorker } from "./worker.ts";

const stream = "fleet";
const startMs = Date.UTC(2026, 0, 1);
const hourMs = 3_600_000;

interface Subscriber {
  socket: SimulatedSocket;
  kind: "results" | "readings" | "other";
  /** By when it had been told `subscribed`. */
  since?: number;
}

/** Runs one seed. Throws what a checker finds; otherwise returns the cluster, for its counts. */
export async function runScenario(seed: number): Promise<Cluster> {
  const scenario = new Scenario(seed);
  try {
    await scenario.run();
  } catch (error) {
    const cause = scenario.cluster.bugs[0] ?? (error as Error).message;
    throw new Error(`${cause}\nReplay with: npm run sim -- --seed ${seed}`, { cause: error });
  }
  return scenario.cluster;
}

/** Senders, query authors and subscribers at work on one stream while things break; then healing, and the checks. */
class Scenario {
  readonly cluster: Cluster;
  readonly #workers: SimulatedWorker[];
  readonly #settings: Required<Pick<Settings, "clock" | "wait" | "lateness" | "epoch" | "dedupe" | "maxGroups">>;
  readonly #endMs: number;
  readonly #sent: Sent[] = [];
  readonly #queries = new Map<string, { question: Question; madeAt: number }>();
  readonly #sockets: Subscriber[] = [];

  constructor(seed: number) {
    this.cluster = new Cluster(seed, startMs);
    const { random } = this.cluster;
    this.#workers = [new SimulatedWorker(this.cluster), new SimulatedWorker(this.cluster)];
    this.#endMs = startMs + random.pick([20, 60, 180]) * 1000;
    this.#settings = {
      clock: random.chance(0.8) ? "wall" : "manual",
      wait: random.pick(["0s", "1s", "15s"]),
      lateness: random.pick(["5s", "1m", "10m"]),
      epoch: random.pick(["100ms", "1s", "3s", "15s"]),
      dedupe: random.chance(0.85),
      maxGroups: random.pick([2, 5, 10_000]),
    };
  }

  async run(): Promise<void> {
    const { cluster } = this;
    const { random, scheduler } = cluster;
    await scheduler.run(this.#setUp());
    cluster.faults = randomFaults(random);
    scheduler.after(this.#endMs - scheduler.now, () => {
      cluster.faults = noFaults;
    });
    const senders = Array.from({ length: random.between(1, 4) }, () => this.#sender());
    const subscribers = (["results", "readings", "other"] as const).filter(() => random.chance(0.6));
    await scheduler.run(
      Promise.all([...senders, this.#author(), ...subscribers.map((kind) => this.#subscriber(kind))]),
    );
    await scheduler.run(this.#check());

    for (const { socket } of this.#sockets) this.#worker.disconnect(socket);
    ok(await scheduler.runOut(2000), "The stream is idle, and still makes calls.");
    await scheduler.run(this.#worker.deleteStream(stream));
    ok(await scheduler.runOut(2000), "The stream is deleted, and still makes calls.");
    const leaks = cluster.objects.flatMap(({ name, store }) =>
      store.keys({ from: "", to: "~" }).map((key) => `${name} ${key}`),
    );
    deepStrictEqual(leaks, [], `Storage was left behind: ${leaks}`);
    deepStrictEqual(cluster.bugs, []);
  }

  get #worker(): SimulatedWorker {
    return this.cluster.random.pick(this.#workers);
  }

  get #now(): number {
    return this.cluster.scheduler.now;
  }

  #pause(mostMs: number): Promise<void> {
    return this.cluster.scheduler.sleep(this.cluster.random.between(0, mostMs));
  }

  /** As a user would: again after any error. */
  async #insist<Value>(request: () => Promise<Value>, onFailure = () => {}): Promise<Value> {
    for (;;) {
      try {
        return await request();
      } catch (error) {
        if (!(error instanceof Failure) || error.status < 429) throw error;
        ok(this.#now < this.#endMs + 120_000, `Still refused long after healing: ${error.message}`);
        onFailure();
        await this.#pause(2000);
      }
    }
  }

  async #setUp(): Promise<void> {
    await this.#worker.putStream(stream, this.#settings);
    await this.#worker.putQuery("witness", witnessSql(stream));
    for (let count = this.cluster.random.between(1, 3); count > 0; count--)
      await this.#addQuery(`first-${count}`, false);
  }

  async #addQuery(name: string, midway: boolean): Promise<void> {
    const question = randomQuestion(this.cluster.random, stream);
    await this.#insist(() => this.#worker.putQuery(name, question.sql));
    this.#queries.set(name, { question, madeAt: midway ? this.#now : 0 });
  }

  async #sender(): Promise<void> {
    const { random } = this.cluster;
    const pauseMs = random.pick([400, 3000, 25_000]);
    const resends: Promise<void>[] = [];
    while (this.#now < this.#endMs) {
      const readings = Array.from({ length: random.between(1, 12) }, () => this.#newReading());
      const needsKey = !this.#settings.dedupe || readings.some(({ time }) => time === undefined);
      const key = random.chance(needsKey ? 0.8 : 0.2) ? `key-${readings[0]!.id}` : undefined;
      const safe = !needsKey || key !== undefined;
      await this.#post(readings, key, safe);
      if (safe && random.chance(0.3)) resends.push(this.#pause(30_000).then(() => this.#post(readings, key, true)));
      await this.#pause(pauseMs);
    }
    await Promise.all(resends);
  }

  #newReading(): Sent {
    const { random } = this.cluster;
    const odd = random.chance(0.05);
    const offsetMs = odd
      ? random.pick([-hourMs, hourMs])
      : random.between(random.pick([-1000, -20_000, -90_000]), 2000);
    const timed = odd || random.chance(0.9);
    const reading: Sent = {
      id: this.#sent.length,
      source: `s${random.between(1, 8)}`,
      ...(timed && { time: this.#now + offsetMs }),
      ...(random.chance(0.9) && { site: random.pick(["oslo", "lima", "pune"]) }),
      ...(random.chance(0.9) && { v: random.between(-50, 50) }),
      firstSentAt: this.#now,
      acknowledged: false,
      hopeless: odd && this.#settings.clock === "wall",
      // A seal can fall between a request and its duplicate in the network.
      perhapsLate: this.#settings.clock === "manual",
    };
    this.#sent.push(reading);
    return reading;
  }

  /** A request that is not safe to repeat is sent once, whatever the answer. */
  async #post(readings: Sent[], key: string | undefined, safe: boolean): Promise<void> {
    const body = readings.map(({ id, source, time, site, v }) => ({ id, source, time, site, v }));
    const unanswered = () => {
      for (const reading of readings) reading.perhapsLate = true;
    };
    const attempt = () => this.#worker.send(stream, body, key);
    const outcome = await (safe ? this.#insist(attempt, unanswered) : attempt().catch(unanswered));
    if (!outcome) return;
    const { accepted, duplicate, late, rejected, problems } = outcome;
    deepStrictEqual([accepted + duplicate + late + rejected, late + rejected], [readings.length, problems.length]);
    for (const [index, reading] of readings.entries()) {
      if (problems.some((problem) => problem.index === index)) reading.perhapsLate = true;
      else reading.acknowledged = true;
    }
  }

  /** Changes what the stream is asked, and how it keeps time, under the senders' feet. */
  async #author(): Promise<void> {
    const { random } = this.cluster;
    for (let count = 0; this.#now < this.#endMs; count++) {
      await this.#pause(20_000);
      const action = random.pick(["add", "add", "delete", "retime"]);
      if (action === "add") await this.#addQuery(`later-${count}`, true);
      else if (action === "delete" && this.#queries.size > 1) {
        const name = random.pick([...this.#queries.keys()]);
        this.#queries.delete(name);
        await this.#insist(() => this.#worker.deleteQuery(name)).catch((error) => ok(error.status === 404, error));
      } else if (this.#settings.clock === "manual") {
        const through = this.#now - random.between(0, 30_000);
        await this.#insist(() => this.#worker.seal(stream, through));
      } else {
        const change = { lateness: random.pick(["5s", "1m", "10m"]), wait: random.pick(["0s", "1s", "15s"]) };
        await this.#insist(() => this.#worker.putStream(stream, change));
      }
    }
  }

  /** Reconnects when dropped. The `other` kind comes and goes with ad-hoc queries, which change the folds. */
  async #subscriber(kind: Subscriber["kind"]): Promise<void> {
    const { random, scheduler } = this.cluster;
    while (this.#now < this.#endMs) {
      const sql = kind === "readings" ? `SELECT * FROM ${stream}` : randomQuestion(random, stream).sql;
      const entry: Subscriber = {
        socket: this.#worker.connect(kind === "results" ? { query: "witness" } : { sql }),
        kind,
      };
      this.#sockets.push(entry);
      const leavesAt = kind === "other" ? this.#now + random.between(0, 20_000) : this.#endMs;
      while (entry.socket.open && entry.socket.frames[0]?.type !== "error" && this.#now < leavesAt) {
        await scheduler.sleep(500);
        if (entry.socket.frames[0]?.type === "subscribed") entry.since ??= this.#now;
      }
      if (kind === "other" || entry.since === undefined) this.#worker.disconnect(entry.socket);
    }
  }

  async #check(): Promise<void> {
    const worker = this.#worker;
    // Time for the last late alarm, the longest back-off, and the last window.
    await this.cluster.scheduler.sleep(150_000);
    if (this.#settings.clock === "manual") await worker.seal(stream, this.#now + 2 * hourMs);
    const witness = await worker.results("witness");
    const counted = checkCountedOnce(this.#sent, witness);
    const { tally, lost } = await worker.describe(stream);
    deepStrictEqual({ accepted: tally.counts.accepted, lost }, { accepted: counted.length, lost: 0 });
    for (const [name, { question, madeAt }] of this.#queries) {
      checkAnswers(question, await worker.results(name), counted, { madeAt, maxGroups: this.#settings.maxGroups });
    }
    checkRevisions(
      witness,
      this.#sockets.map(({ socket }) => socket),
    );
    await this.cluster.scheduler.sleep(5000);
    for (const { socket, kind, since } of this.#sockets) {
      if (!socket.open || since === undefined) continue;
      if (kind === "results") checkResultsHeard(socket, since, witness, counted);
      if (kind === "readings") checkReadingsHeard(socket, since, this.#sent);
      this.cluster.note("subscribers checked");
    }
    this.cluster.note("readings counted", counted.length);
    this.cluster.note("windows revised", witness.filter(({ revision }) => revision > 1).length);
    this.cluster.note(
      "incomplete results",
      this.#sockets.flatMap(({ socket }) => socket.results).filter((result) => result.closed && !result.complete)
        .length,
    );
  }
}
