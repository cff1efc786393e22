import { ok } from "node:assert";
import type { Result } from "../../core/protocol/data/result.ts";
import { limits } from "../../core/protocol/limits.ts";
import { checkGaps, checkReadingsHeard, checkResultsHeard, checkRevisions } from "../checkers/checkers.ts";
import { DeliveryWatch } from "../checkers/delivery-watch.ts";
import type { Exceptions } from "../checkers/exceptions.ts";
import type { Counted } from "../checkers/sent.ts";
import type { SimulatedSocket } from "../platform/socket.ts";
import { randomQuestion } from "./questions.ts";
import type { Stage } from "./stage.ts";
import { randomFilter, Subscriber, type Wanted } from "./subscriber.ts";

/** Runs and checks all the subscribers of a scenario, and injects outages of their gateways and matchers. */
export class Audience {
  readonly #stage: Stage;
  /** A member has either a filter on raw readings or a query. */
  readonly #members: { subscriber: Subscriber; filter?: Wanted; query?: string; running: Promise<void> }[] = [];
  readonly #passersBy: SimulatedSocket[] = [];
  /** The time from which an outage has lasted long enough for messages to be dropped. */
  #givenUpAt = Infinity;

  constructor(stage: Stage) {
    this.#stage = stage;
    new DeliveryWatch(stage.cluster, (gateway) =>
      this.#members.flatMap(({ subscriber, filter }) => (filter && subscriber.hasBeenAt(gateway) ? [filter] : [])),
    );
  }

  /** Returns when the traffic has ended and every subscriber is connected again. */
  async run(): Promise<void> {
    const stage = this.#stage;
    const { random } = stage;
    const filters = Array.from({ length: random.between(1, 5) }, () => randomFilter(random));
    const arrivals = Array.from({ length: random.pick([0, 1, 3, 9]) }, async () => {
      await stage.pause(random.pick([0, stage.endMs - stage.now]));
      if (random.chance(0.7)) this.watch(random.pick(filters));
      else this.follow("witness");
    });
    await Promise.all([...arrivals, random.chance(0.5) && this.#passerBy(), random.chance(0.3) && this.#outage()]);
    while (!stage.over || this.#members.some(({ subscriber }) => subscriber.away)) await stage.pause(10_000);
  }

  /** Adds a subscriber to raw readings. */
  watch(filter: Wanted): void {
    const subscriber = new Subscriber(this.#stage, {
      sql: `SELECT * FROM ${this.#stage.stream} WHERE ${filter.where}`,
    });
    this.#members.push({ subscriber, filter, running: subscriber.run() });
  }

  /** Adds a subscriber to a query's results. */
  follow(query: string): void {
    const subscriber = new Subscriber(this.#stage, { query });
    this.#members.push({ subscriber, query, running: subscriber.run() });
  }

  heard(wanted: string): Result[] {
    return this.#members.flatMap(({ subscriber, query }) => (query === wanted ? subscriber.results : []));
  }

  /** `histories` has each query's stored results, and the readings that they were computed from. */
  check(histories: Map<string, { results: Result[]; readings: Counted[] }>, exceptions: Exceptions): void {
    const { cluster, sent } = this.#stage;
    const stored = [...histories.values()].flatMap(({ results }) => results);
    checkRevisions(stored, [...this.#members.map(({ subscriber }) => subscriber), ...this.#passersBy]);
    for (const { subscriber, filter, query } of this.#members) {
      ok(subscriber.since !== undefined, "A subscriber was never served.");
      const { gaps } = subscriber;
      checkGaps(subscriber, (time) => (time > this.#givenUpAt ? Infinity : filter ? exceptions.rawGaps(time) : 0));
      if (filter) checkReadingsHeard(subscriber, filter, sent, (reading) => exceptions.timesHeard(reading));
      else checkResultsHeard(subscriber, histories.get(query!)!.results, histories.get(query!)!.readings);
      cluster.note("subscribers checked");
      cluster.note("gaps", gaps.length);
      cluster.note("readings heard", subscriber.readings.length);
      cluster.note(
        "incomplete results",
        subscriber.results.filter(({ closed, complete }) => closed && !complete).length,
      );
    }
  }

  async leave(): Promise<void> {
    for (const { subscriber } of this.#members) subscriber.stop();
    await Promise.all(this.#members.map(({ running }) => running));
  }

  /** Subscribes to ad-hoc queries and leaves again, which changes the stream's folds. */
  async #passerBy(): Promise<void> {
    const stage = this.#stage;
    while (!stage.over) {
      const socket = stage.worker.connect({ sql: randomQuestion(stage.random, stage.stream).sql });
      this.#passersBy.push(socket);
      await stage.pause(20_000);
      if (stage.random.chance(0.7)) stage.worker.sendFrame(socket, { type: "unsubscribe", id: "default" });
      stage.worker.disconnect(socket);
    }
  }

  /** Makes a gateway or matcher unreachable for a while, sometimes for longer than messages are kept for it. */
  async #outage(): Promise<void> {
    const stage = this.#stage;
    const { cluster, random } = stage;
    await stage.pause(stage.endMs - stage.now);
    const victims = cluster.objects.filter(
      ({ role, store }) => (role === "gateway" || role === "matcher") && store.size > 0,
    );
    if (victims.length === 0) return;
    const victim = random.pick(victims);
    const durationMs = random.pick([5000, 40_000, limits.deliveryMsMax + 60_000]);
    if (durationMs > limits.deliveryMsMax) this.#givenUpAt = stage.now + limits.deliveryMsMax;
    cluster.note(`outage of a ${victim.role}`);
    cluster.unreachable.add(victim.name);
    await cluster.scheduler.sleep(durationMs);
    cluster.unreachable.delete(victim.name);
  }
}
