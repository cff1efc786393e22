import { succeeds } from "../../cluster/errors.ts";
import { forwardDelivery, reachOfAll } from "../../cluster/multicast/multicast.ts";
import { batchOf } from "../../core/multicast/shares.ts";
import { limits } from "../../core/protocol/limits.ts";
import {
  type Delivery,
  type Item,
  type ReadingsItem,
  readingsTopic,
  resultsTopic,
} from "../../core/protocol/messages/delivery.ts";
import type { Handlers, RequestOf } from "../../core/protocol/messages/messages.ts";
import { done, unreachable } from "../../core/protocol/messages/reply.ts";
import { hostIn, incarnationOf } from "../../core/protocol/names.ts";
import { parseCursor } from "../../core/protocol/subscriptions/cursor.ts";
import { type BadFrame, type ClientFrame, frameOf, parseFrame } from "../../core/protocol/subscriptions/frames.ts";
import type { Cost } from "../../core/sql/cost.ts";
import type { Events, Port, Socket } from "../../runtime/port.ts";
import { acknowledge, sendError } from "./delivery/flow-control.ts";
import type { Matches } from "./delivery/rendering.ts";
import { SkippedResults } from "./delivery/skipped-results.ts";
import { GatewayState } from "./gateway-state.ts";
import { PastPlayback } from "./past/past-playback.ts";
import { SubscribeHandler } from "./subscriptions/subscribe.ts";
import { lingerMs } from "./subscriptions/subscriptions.ts";
import { oldestFirst, type View } from "./subscriptions/views.ts";

const pause = { subscriptionsPerTurn: 200, turnsMax: 5 } as const;

/** Holds subscribers' WebSockets, and sends each the readings, results or alerts that it subscribed to. */
export class Gateway implements Handlers<"gateway">, Events {
  readonly #port: Port;
  readonly #state: GatewayState;
  readonly #past: PastPlayback;
  readonly #subscriber: SubscribeHandler;

  constructor(port: Port) {
    this.#port = port;
    this.#state = new GatewayState(port);
    this.#past = new PastPlayback(this.#state, new SkippedResults(this.#state));
    this.#subscriber = new SubscribeHandler(this.#state, this.#past);
  }

  /** A resuming client can use no other gateway, so it is given extra room. */
  admits(resuming: boolean): boolean {
    const sockets = this.#port.socketCount() / limits.socketsPerGateway;
    return resuming ? this.#state.views.size > 0 && sockets < 4 : sockets < 1 && this.#state.fill < 0.5;
  }

  async socketOpened(socket: Socket, parameters: Record<string, string>): Promise<void> {
    const { sql, query, alert, where, from, cursor, ack, admission } = parameters;
    if (admission !== undefined) this.#state.auth.admit(socket, JSON.parse(admission));
    if ((sql ?? query ?? alert) === undefined) return;
    const given = { type: "subscribe", id: "default", sql, query, alert, where, from, cursor, ack: ack === "true" };
    await this.#handle(socket, frameOf(given, this.#port.now()));
  }

  async socketMessage(socket: Socket, message: string | ArrayBuffer): Promise<void> {
    const check = this.#state.auth.overdue();
    if (check) await check;
    return this.#handle(socket, parseFrame(message, this.#port.now()));
  }

  socketClosed(socketId: string): void {
    const { subscriptions, auth } = this.#state;
    auth.forget(socketId);
    for (const subscription of subscriptions.ofSocket(socketId).values()) subscriptions.suspend(subscription);
  }

  /** Forwards first, so the next hop does not wait for the log write. Frames do wait: their cursors point to it. */
  async deliver(delivery: Delivery) {
    const check = this.#state.auth.overdue();
    if (check) await check;
    const forwarded = forwardDelivery(this.#port, hostIn(this.#port.name)!, delivery);
    const served = this.#state.views.size > 0 ? this.#receive(delivery.items) : 0;
    const [onward] = await Promise.all([forwarded, this.#pauseAfter(served)]);
    return { ...done, ...reachOfAll([onward, { missed: [], unattended: this.#isUnattended(delivery.items) }]) };
  }

  filters({ incarnation, space, matcher }: RequestOf<"gateway", "filters">) {
    return { ...done, ...this.#state.filtersOn(incarnation).wholeFor(space, matcher) };
  }

  async recheck({ incarnation }: RequestOf<"gateway", "recheck">) {
    this.#port.wakeBy(this.#port.now() + lingerMs);
    return (await succeeds(() => this.#state.tracker.recheck(incarnation))) ? done : unreachable;
  }

  async alarm(): Promise<void> {
    await this.#state.auth.review();
    return this.#state.cleanUp();
  }

  /**
   * Delays the reply after a delivery that made many frames. The cost is per frame and hardly per reading, so it pays
   * to let the origin gather a fuller next batch. It sleeps several times briefly because, where the origin shares this
   * thread, a request to it needs several turns of the event loop to be logged. Otherwise it would get one turn per
   * delivery.
   */
  async #pauseAfter(served: number): Promise<void> {
    for (let turns = Math.min(pause.turnsMax, served / pause.subscriptionsPerTurn); turns >= 1; turns--)
      await this.#port.sleep(1);
  }

  /** Whether these are results from an origin that no socket here subscribes to. Alerts are never held back. */
  #isUnattended(items: Item[]): boolean {
    if (items.length === 0 || items.some(({ type }) => type !== "closed" && type !== "open")) return false;
    const { views, subscriptions } = this.#state;
    const origin = incarnationOf(items[0]!.origin);
    const watching = views.where(({ incarnation, topic }) => incarnation === origin && topic !== readingsTopic);
    return watching.every(({ id }) => subscriptions.on(id).size === 0);
  }

  /** Logs and publishes what is new in a delivery. Returns how many subscriptions were sent logged items. */
  #receive(delivered: Item[]): number {
    const { log, repeats, playback } = this.#state;
    const fresh = delivered.flatMap((item) => repeats.fresh(item) ?? []);
    const items = fresh.filter(({ type }) => type !== "open");
    const matches = this.#match(items.filter((item) => item.type === "readings"));
    const views = [...matches.keys(), ...this.#viewsOn(items.filter(({ type }) => type !== "readings"))];
    let served = 0;
    if (views.length > 0) {
      const ids = views.map(({ id }) => id);
      const entry = log.append(ids, items);
      for (const view of views.sort(oldestFirst)) served += playback.publish(view, entry, matches.get(view));
      if (log.sealDue) this.#state.checkpoint();
    }
    const open = fresh.filter(({ type }) => type === "open");
    for (const view of this.#viewsOn(open).sort(oldestFirst)) playback.publishOpen(view, open);
    return served;
  }

  #match(items: ReadingsItem[]): Map<View, Matches> {
    const matches = new Map<View, Matches>();
    const { views, budgets } = this.#state;
    for (const [index, item] of items.entries()) {
      const affords = (id: string, steps: number, cost: Cost) =>
        budgets.pay(views.get(id)!, { work: "match", item, rows: item.rows.length, steps, cost });
      const filters = this.#state.filtersOn(incarnationOf(item.origin)).index;
      for (const [id, rows] of filters.match(batchOf(item), affords)) {
        const view = views.get(id);
        // Matching has just stopped it for exceeding its budget.
        if (!view) continue;
        if (!matches.has(view)) matches.set(view, []);
        matches.get(view)![index] = rows;
      }
    }
    return matches;
  }

  /** A query's items are matched by the query's id alone, since the query may be moving to another stream. */
  #viewsOn(items: Item[]): View[] {
    const wants = ({ incarnation, topic }: View, item: Item) => {
      if (item.topic !== readingsTopic && item.topic !== resultsTopic) return item.topic === topic;
      return incarnationOf(item.origin) === incarnation && (topic === readingsTopic) === (item.topic === readingsTopic);
    };
    return items.length === 0 ? [] : this.#state.views.where((view) => items.some((item) => wants(view, item)));
  }

  async #handle(socket: Socket, frame: ClientFrame | BadFrame): Promise<void> {
    if (frame.type === "bad") return sendError(socket, frame.id, frame.code, frame.message);
    const { subscriptions } = this.#state;
    const ofSocket = subscriptions.ofSocket(socket.id);
    const existing = ofSocket.get(frame.id);
    const refuse = (code: string, message: string) => sendError(socket, frame.id, code, message);
    switch (frame.type) {
      case "ack": {
        const cursor = parseCursor(frame.cursor);
        if (!cursor || !acknowledge(socket, cursor))
          return refuse("bad_cursor", "This socket was not sent that cursor.");
        return this.#past.catchUp(socket.id);
      }
      case "unsubscribe":
        return existing
          ? subscriptions.end(existing)
          : refuse("unknown_id", "This socket has no subscription with that id.");
      case "subscribe":
        if (existing) return refuse("duplicate_id", "This socket already has a subscription with that id.");
        if (ofSocket.size >= limits.subscriptionsPerSocketMax)
          return refuse("too_many", `A socket may have ${limits.subscriptionsPerSocketMax} subscriptions.`);
        return this.#subscriber.subscribe(socket, frame);
    }
  }
}
