import { ok } from "node:assert";
import { limits } from "../../core/protocol/limits.ts";
import type { Result } from "../../core/protocol/schemas/replies.ts";
import {
  checkGaps,
  checkReadingsReceived,
  checkResultsReceived,
  checkRevisions,
  type History,
} from "../checkers/checkers.ts";
import { DeliveryWatch } from "../checkers/delivery-watch.ts";
import type { RawDelivery } from "../checkers/raw-delivery.ts";

import type { SimulatedSocket } from "../platform/socket.ts";
import type { ScenarioContext } from "./context.ts";
import { randomQuery } from "./query-model.ts";
import { type FilterModel, randomFilter, Subscriber } from "./subscriber.ts";

/** Runs and checks all the subscribers of a scenario, and injects outages of their gateways and matchers. */
export class SubscriberPool {
  readonly #context: ScenarioContext;
  /** A member has either a filter on raw readings or a query. */
  readonly #members: { subscriber: Subscriber; filter?: FilterModel; query?: string; running: Promise<void> }[] = [];
  readonly #adHocSockets: SimulatedSocket[] = [];
  /** The time from which an outage has lasted long enough for messages to be dropped. */
  #givenUpAt = Infinity;

  constructor(context: ScenarioContext) {
    this.#context = context;
    new DeliveryWatch(context.cluster, (gateway) =>
      this.#members.flatMap(({ subscriber, filter }) => (filter && subscriber.hasBeenAt(gateway) ? [filter] : [])),
    );
  }

  /** Returns when the traffic has ended and every subscriber is connected again. */
  async run(): Promise<void> {
    const context = this.#context;
    const { random } = context;
    const filters = Array.from({ length: random.between(1, 5) }, () => randomFilter(random));
    const arrivals = Array.from({ length: random.pick([0, 1, 3, 9]) }, async () => {
      await context.pause(random.pick([0, context.endMs - context.now]));
      if (random.chance(0.7)) this.watch(random.pick(filters));
      else this.follow("witness");
    });
    await Promise.all([
      ...arrivals,
      random.chance(0.5) && this.#adHocSubscriber(),
      random.chance(0.3) && this.#outage(),
    ]);
    while (!context.over || this.#members.some(({ subscriber }) => subscriber.away)) await context.pause(10_000);
  }

  /** Adds a subscriber to raw readings. */
  watch(filter: FilterModel): void {
    const subscriber = new Subscriber(this.#context, {
      sql: `SELECT * FROM ${this.#context.stream} WHERE ${filter.where}`,
    });
    this.#members.push({ subscriber, filter, running: subscriber.run() });
  }

  /** Adds a subscriber to a query's results. */
  follow(query: string): void {
    const subscriber = new Subscriber(this.#context, { query });
    this.#members.push({ subscriber, query, running: subscriber.run() });
  }

  received(wanted: string): Result[] {
    return this.#members.flatMap(({ subscriber, query }) => (query === wanted ? subscriber.results : []));
  }

  check(histories: Map<string, History>, raw: RawDelivery): void {
    const { cluster, sent } = this.#context;
    const stored = [...histories.values()].flatMap(({ results }) => results);
    checkRevisions(stored, [...this.#members.map(({ subscriber }) => subscriber), ...this.#adHocSockets]);
    for (const { subscriber, filter, query } of this.#members) {
      ok(subscriber.since !== undefined, "A subscriber was never served.");
      const { gaps } = subscriber;
      checkGaps(subscriber, (time) => (time > this.#givenUpAt ? Infinity : filter ? raw.gapsBy(time) : 0));
      if (filter) checkReadingsReceived(subscriber, filter, sent, (reading) => raw.timesReceived(reading));
      else checkResultsReceived(subscriber, histories.get(query!)!);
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
  async #adHocSubscriber(): Promise<void> {
    const context = this.#context;
    while (!context.over) {
      const socket = context.worker.connect({ sql: randomQuery(context.random, context.stream).sql });
      this.#adHocSockets.push(socket);
      await context.pause(20_000);
      if (context.random.chance(0.7)) context.worker.sendFrame(socket, { type: "unsubscribe", id: "default" });
      context.worker.disconnect(socket);
    }
  }

  /** Makes a gateway or matcher unreachable for a while, sometimes for longer than messages are kept for it. */
  async #outage(): Promise<void> {
    const context = this.#context;
    const { cluster, random } = context;
    await context.pause(context.endMs - context.now);
    const victims = cluster.objects.filter(
      ({ role, store }) => (role === "gateway" || role === "matcher") && store.size > 0,
    );
    if (victims.length === 0) return;
    const victim = random.pick(victims);
    const durationMs = random.pick([5000, 40_000, limits.deliveryMsMax + 60_000]);
    if (durationMs > limits.deliveryMsMax) this.#givenUpAt = context.now + limits.deliveryMsMax;
    cluster.note(`outage of a ${victim.role}`);
    cluster.unreachable.add(victim.name);
    await cluster.scheduler.sleep(durationMs);
    cluster.unreachable.delete(victim.name);
  }
}
