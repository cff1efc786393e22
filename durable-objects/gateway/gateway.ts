import { type Directory, readingsTopic } from "../../core/protocol/directory.ts";
import { type BadFrame, type ClientFrame, frameOf, parseFrame } from "../../core/protocol/frames.ts";
import { limits } from "../../core/protocol/limits.ts";
import { type Delivery, type DeliveryItem, done, type Handlers, unreachable } from "../../core/protocol/messages.ts";
import { incarnationOf } from "../../core/protocol/names.ts";
import { storedPlan } from "../../core/windows/query-set.ts";
import { demand, fanOut } from "../control/calls.ts";
import { readDirectory } from "../control/directories.ts";
import { Failure } from "../control/failure.ts";
import { warningsFor } from "../control/plans.ts";
import { findQuery } from "../control/queries.ts";
import { Records } from "../kit/records.ts";
import type { Events, Port, Socket } from "../port.ts";
import { Repeats } from "./repeats.ts";
import { type Subscription, Subscriptions } from "./subscriptions.ts";
import { targetOf, whereFailure } from "./targets.ts";
import { Views } from "./views.ts";
import { type Channel, offers, Watches } from "./watches.ts";
import { gapFrame, sendError, Wire } from "./wire.ts";

/** A watch outlasts its last subscription by this long, so that reloading a page does not restart its query. */
const lingerMs = 5000;

/** Holds subscribers' WebSockets, and hands each what it asked for. */
export class Gateway implements Handlers<"gateway">, Events {
  readonly #port: Port;
  readonly #subscriptions: Subscriptions;
  readonly #watches: Watches;
  readonly #repeats: Repeats;
  readonly #wire: Wire;
  readonly #views = new Views();

  constructor(port: Port) {
    const records = new Records(port.store);
    this.#port = port;
    this.#subscriptions = new Subscriptions(port, records);
    this.#watches = new Watches(port, records);
    this.#repeats = new Repeats(records);
    this.#wire = new Wire(port, records, (socketId) => this.#subscriptions.ofSocket(socketId).keys());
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
    for (const subscription of [...this.#subscriptions.ofSocket(socketId).values()]) this.#end(subscription);
    this.#wire.forget(socketId);
  }

  deliver(delivery: Delivery) {
    const incarnation = incarnationOf(delivery.origin);
    this.#repeats.once(delivery, this.#port.now(), (item) => {
      const channel = { incarnation, topic: item.topic };
      const subscriptions = this.#subscriptions.on(channel);
      for (const subscription of subscriptions) this.#send(subscription, item);
      if (subscriptions.length > 0) return;
      this.#watches.suspect(channel);
      this.#port.wakeBy(this.#port.now() + lingerMs);
    });
    return done;
  }

  async recheck({ incarnation }: { incarnation: string }) {
    const finished = await succeeds(async () => {
      const directory = await readDirectory(this.#port, incarnation);
      for (const channel of this.#watches.all()) {
        if (channel.incarnation !== incarnation) continue;
        if (directory && offers(directory, channel.topic)) this.#redefine(channel, directory);
        else await this.#follow(channel, directory ? "query" : "stream");
      }
    });
    this.#port.wakeBy(this.#port.now() + lingerMs);
    return finished ? done : unreachable;
  }

  /** Releases the watches that nobody needs. */
  async alarm(): Promise<void> {
    await fanOut(this.#watches.all(), async (channel) => {
      const wanted = () => this.#subscriptions.on(channel).length > 0;
      if (!(await succeeds(() => this.#watches.release(channel, wanted))))
        this.#port.wakeBy(this.#port.now() + 6 * lingerMs);
      if (!this.#watches.anyOn(channel.incarnation)) this.#repeats.forget(channel.incarnation);
    });
  }

  async #handle(socket: Socket, frame: ClientFrame | BadFrame): Promise<void> {
    if (frame.type === "bad") return sendError(socket, frame.id, frame.code, frame.message);
    const ofSocket = this.#subscriptions.ofSocket(socket.id);
    const existing = ofSocket.get(frame.id);
    switch (frame.type) {
      case "ack":
        if (!this.#wire.acknowledge(socket, frame.cursor))
          sendError(socket, frame.id, "bad_cursor", "This socket was not sent that cursor.");
        return;
      case "unsubscribe":
        if (existing) return this.#end(existing);
        return sendError(socket, frame.id, "unknown_id", "This socket has no subscription with that id.");
      case "subscribe":
        if (existing)
          return sendError(socket, frame.id, "duplicate_id", "This socket already has a subscription with that id.");
        if (ofSocket.size < limits.subscriptionsPerSocketMax) return this.#subscribe(socket, frame);
        return sendError(
          socket,
          frame.id,
          "too_many",
          `A socket may have ${limits.subscriptionsPerSocketMax} subscriptions.`,
        );
    }
  }

  async #subscribe(socket: Socket, { id, interest, cursor, ack }: ClientFrame & { type: "subscribe" }): Promise<void> {
    const port = this.#port;
    const subscription: Subscription = {
      socketId: socket.id,
      id,
      interest,
      channel: null,
      sql: "",
      after: 0,
      held: [],
    };
    this.#subscriptions.add(subscription);
    try {
      const target = await targetOf(port, interest, socket.region);
      const { directory, topic, sql } = target;
      this.#subscriptions.update(subscription, { channel: { incarnation: directory.incarnation, topic }, sql });
      await this.#watches.establish(target);
      const { tally } = await demand(port, "rendezvous", directory.rendezvous, "describe", {});
      const latest =
        topic === readingsTopic
          ? { json: null, sequence: 0 }
          : await demand(port, "rendezvous", directory.rendezvous, "latest", { query: topic, closedOnly: false });

      const current = port.socket(socket.id);
      if (!current || !this.#subscriptions.has(subscription)) return this.#end(subscription);
      const held = subscription.held ?? [];
      this.#subscriptions.update(subscription, { after: latest.sequence, held: null });
      const warnings = [...target.warnings, ...warningsFor(target.plan, directory, tally)];
      if (ack) this.#wire.expectAcks(current);
      this.#wire.send(current, id, { type: "subscribed", body: `"warnings":${JSON.stringify(warnings)}` });
      if (cursor !== undefined)
        this.#wire.send(current, id, gapFrame("Messages are not kept while a subscriber is away."));
      const { json, sequence } = latest;
      if (json !== null) this.#send(subscription, { type: "open", topic, json, sequence, madeAt: port.now() });
      for (const item of held) this.#send(subscription, item);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      this.#end(subscription, error);
    }
  }

  #send(subscription: Subscription, item: DeliveryItem): void {
    if (subscription.held) {
      if (item.topic !== readingsTopic) subscription.held.push(item);
      return;
    }
    if (item.type === "open" ? item.sequence < subscription.after : item.sequence <= subscription.after) return;
    const socket = this.#port.socket(subscription.socketId);
    if (!socket) this.#end(subscription);
    else for (const frame of this.#views.frames(subscription, item)) this.#wire.send(socket, subscription.id, frame);
  }

  /** The channel is no more. Its subscriptions follow their query to another stream, or end. */
  async #follow(channel: Channel, deleted: "stream" | "query"): Promise<void> {
    const interest = this.#subscriptions.on(channel)[0]?.interest;
    const moved = interest && "query" in interest ? await findQuery(this.#port, interest.query) : null;
    const { topic } = channel;
    const follows = moved?.entry.incarnation === topic && offers(moved.directory, topic);
    if (follows) await this.#watches.establish({ directory: moved.directory, topic });
    for (const subscription of this.#subscriptions.on(channel)) {
      if (follows && !subscription.held) {
        this.#subscriptions.update(subscription, {
          channel: { incarnation: moved.directory.incarnation, topic },
          after: 0,
        });
      } else this.#end(subscription, new Failure(404, `${deleted}_deleted`, `The ${deleted} has been deleted.`));
    }
    if (follows) this.#redefine({ incarnation: moved.directory.incarnation, topic }, moved.directory);
  }

  /** A named query may have new SQL, under which a subscription's `where` may no longer make sense. */
  #redefine(channel: Channel, { queries }: Directory): void {
    const query = queries.find(({ id, operator }) => id === channel.topic && operator !== null);
    for (const subscription of query ? this.#subscriptions.on(channel) : []) {
      if (subscription.sql === query!.sql) continue;
      const failure = whereFailure(subscription.interest, storedPlan(query!.sql));
      if (failure) this.#end(subscription, failure);
      else this.#subscriptions.update(subscription, { sql: query!.sql });
    }
  }

  #end(subscription: Subscription, failure?: Failure): void {
    const socket = failure && this.#subscriptions.has(subscription) && this.#port.socket(subscription.socketId);
    if (socket) sendError(socket, subscription.id, failure.code, failure.message, failure.details);
    this.#subscriptions.remove(subscription);
    this.#port.wakeBy(this.#port.now() + lingerMs);
  }
}

async function succeeds(work: () => Promise<void>): Promise<boolean> {
  try {
    await work();
    return true;
  } catch (error) {
    if (error instanceof Failure) return false;
    throw error;
  }
}
