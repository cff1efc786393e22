import { batchOf } from "../../core/multicast/shares.ts";
import { parseCursor } from "../../core/protocol/cursor.ts";
import { type Delivery, type Item, readingsTopic, resultsTopic } from "../../core/protocol/delivery.ts";
import { type BadFrame, type ClientFrame, frameOf, parseFrame } from "../../core/protocol/frames.ts";
import { limits } from "../../core/protocol/limits.ts";
import { done, type Handlers, type RequestOf, unreachable } from "../../core/protocol/messages.ts";
import { hostIn, incarnationOf } from "../../core/protocol/names.ts";
import { succeeds } from "../control/failure.ts";
import { forward } from "../kit/multicast.ts";
import type { Events, Port, Socket } from "../port.ts";
import { Holdings, trimMs } from "./holdings.ts";
import { Joining } from "./joining.ts";
import { Playback } from "./playback.ts";
import { concerns, type Matches } from "./rendering.ts";
import { lingerMs } from "./subscriptions.ts";
import type { View } from "./views.ts";
import { acknowledge, sendError } from "./wire.ts";

/** Holds subscribers' WebSockets, and hands each what it asked for. */
export class Gateway implements Handlers<"gateway">, Events {
  readonly #port: Port;
  readonly #holdings: Holdings;
  readonly #playback: Playback;
  readonly #joining: Joining;

  constructor(port: Port) {
    this.#port = port;
    this.#holdings = new Holdings(port);
    this.#playback = new Playback(port, this.#holdings);
    this.#joining = new Joining(port, this.#holdings, this.#playback);
  }

  /** A client that resumes can go nowhere else, so there is extra room for it. */
  admits(resuming: boolean): boolean {
    const sockets = this.#port.socketCount() / limits.socketsPerGateway;
    return resuming ? this.#holdings.views.size > 0 && sockets < 4 : sockets < 1 && this.#holdings.fill < 0.5;
  }

  async socketOpened(socket: Socket, { sql, query, where, cursor, ack }: Record<string, string>): Promise<void> {
    if (sql === undefined && query === undefined) return;
    await this.#handle(
      socket,
      frameOf({ type: "subscribe", id: "default", sql, query, where, cursor, ack: ack === "true" }),
    );
  }

  socketMessage(socket: Socket, message: string | ArrayBuffer): Promise<void> {
    return this.#handle(socket, parseFrame(message));
  }

  socketClosed(socketId: string): void {
    const { subscriptions } = this.#holdings;
    for (const subscription of subscriptions.ofSocket(socketId).values()) subscriptions.suspend(subscription);
  }

  /** Forwards before it logs, so that the next hop does not wait for the write. Frames do: their cursors rest on it. */
  async deliver(delivery: Delivery) {
    const missed = forward(this.#port, hostIn(this.#port.name)!, delivery);
    if (this.#holdings.views.size > 0) this.#take(delivery.items);
    return { ...done, missed: await missed };
  }

  filters({ incarnation, space, matcher }: RequestOf<"gateway", "filters">) {
    return { ...done, ...this.#holdings.filtersOn(incarnation).wholeFor(space, matcher) };
  }

  async recheck({ incarnation }: RequestOf<"gateway", "recheck">) {
    this.#port.wakeBy(this.#port.now() + lingerMs);
    return (await succeeds(() => this.#holdings.recheck(incarnation))) ? done : unreachable;
  }

  alarm(): Promise<void> {
    return this.#holdings.tend();
  }

  #take(delivered: Item[]): void {
    const { log, repeats } = this.#holdings;
    const fresh = delivered.flatMap((item) => repeats.fresh(item) ?? []);
    const items = fresh.filter(({ type }) => type !== "open");
    const wanting = this.#viewsWanting(items);
    if (wanting.size > 0) {
      const entry = log.append(
        [...wanting.keys()].map(({ id }) => id),
        items,
      );
      for (const [view, matches] of wanting) this.#playback.publish(view, entry, matches);
      if (log.sealDue) this.#holdings.checkpoint();
      this.#port.wakeBy(this.#port.now() + trimMs);
    }
    const open = fresh.filter(({ type }) => type === "open");
    for (const view of this.#viewsWanting(open).keys()) this.#playback.publishOpen(view, open);
  }

  #viewsWanting(items: Item[]): Map<View, Matches | undefined> {
    const { views } = this.#holdings;
    const [first] = items;
    if (!first) return new Map();
    const incarnation = incarnationOf(first.origin);
    if (first.type !== "readings") {
      // A query's results are known by its id alone, since it may be on its way to another stream.
      const ofStream = (view: View) =>
        view.incarnation === incarnation && (view.topic === readingsTopic) === (first.topic === readingsTopic);
      const wants = (view: View) =>
        first.topic === readingsTopic || first.topic === resultsTopic
          ? ofStream(view)
          : items.some((item) => concerns(view, item));
      return new Map(views.where(wants).map((view) => [view, undefined]));
    }
    const wanting = new Map<View, Matches>();
    const { index } = this.#holdings.filtersOn(incarnation);
    for (const [at, item] of items.entries()) {
      for (const [id, rows] of item.type === "readings" ? index.match(batchOf(item)) : []) {
        const view = views.get(id)!;
        if (!wanting.has(view)) wanting.set(view, []);
        wanting.get(view)![at] = rows;
      }
    }
    return wanting;
  }

  async #handle(socket: Socket, frame: ClientFrame | BadFrame): Promise<void> {
    if (frame.type === "bad") return sendError(socket, frame.id, frame.code, frame.message);
    const { subscriptions } = this.#holdings;
    const ofSocket = subscriptions.ofSocket(socket.id);
    const existing = ofSocket.get(frame.id);
    const refuse = (code: string, message: string) => sendError(socket, frame.id, code, message);
    switch (frame.type) {
      case "ack": {
        const cursor = parseCursor(frame.cursor);
        if (cursor && acknowledge(socket, cursor)) return this.#playback.catchUp(socket.id);
        return refuse("bad_cursor", "This socket was not sent that cursor.");
      }
      case "unsubscribe":
        return existing
          ? subscriptions.end(existing)
          : refuse("unknown_id", "This socket has no subscription with that id.");
      case "subscribe":
        if (existing) return refuse("duplicate_id", "This socket already has a subscription with that id.");
        if (ofSocket.size >= limits.subscriptionsPerSocketMax)
          return refuse("too_many", `A socket may have ${limits.subscriptionsPerSocketMax} subscriptions.`);
        if (this.#holdings.fill >= 1 && !this.#holdings.views.get(parseCursor(frame.cursor)?.view ?? ""))
          return refuse("overloaded", "This socket's gateway is full. Subscribe on a new socket.");
        return this.#joining.subscribe(socket, frame);
    }
  }
}
