import { filterOf } from "../../core/matching/filter.ts";
import { parseCursor } from "../../core/protocol/cursor.ts";
import type { Item } from "../../core/protocol/delivery.ts";
import type { ClientFrame } from "../../core/protocol/frames.ts";
import { limits } from "../../core/protocol/limits.ts";
import { gatewayName } from "../../core/protocol/names.ts";
import { demand } from "../control/calls.ts";
import { Failure } from "../control/failure.ts";
import { warningsFor } from "../control/plans.ts";
import type { Port, Socket } from "../port.ts";
import type { Holdings } from "./holdings.ts";
import type { Playback } from "./playback.ts";
import { render } from "./rendering.ts";
import type { Subscription } from "./subscriptions.ts";
import { type Target, targetOf } from "./targets.ts";
import type { View } from "./views.ts";
import { gapFrame } from "./wire.ts";

type Request = ClientFrame & { type: "subscribe" };

/** The way from a `subscribe` frame to `subscribed`, after which all that the stream accepts is delivered. */
export class Joining {
  readonly #port: Port;
  readonly #holdings: Holdings;
  readonly #playback: Playback;

  constructor(port: Port, holdings: Holdings, playback: Playback) {
    this.#port = port;
    this.#holdings = holdings;
    this.#playback = playback;
  }

  async subscribe(socket: Socket, request: Request): Promise<void> {
    const behind = this.#playback.end;
    const subscription = {
      socketId: socket.id,
      id: request.id,
      view: null,
      begun: false,
      outdated: null,
      behind,
      skipped: [],
    };
    this.#holdings.subscriptions.add(subscription);
    try {
      await this.#join(subscription, request, await targetOf(this.#port, request.interest, socket.region));
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      this.#holdings.fail(subscription, error);
    }
  }

  async #join(subscription: Subscription, { interest, cursor, ack }: Request, target: Target): Promise<void> {
    const port = this.#port;
    const { subscriptions, views, watches } = this.#holdings;
    const { directory, topic, sql, plan } = target;
    const { incarnation, rendezvous } = directory;
    if (!subscriptions.has(subscription)) return;
    const query = "query" in interest ? interest.query : undefined;
    const view = views.open({ incarnation, topic, sql, query, where: interest.where }, plan);
    subscriptions.attach(subscription, view.id);
    port.wakeBy(port.now() + limits.resumeMs);

    await watches.establish(target);
    if (!subscriptions.has(subscription)) return;
    if (plan.kind === "filter")
      await this.#holdings.filtersOn(incarnation).add(view.id, () => filterOf(view.sql, plan));
    const { tally } = await demand(port, "rendezvous", rendezvous, "describe", {});
    // Results that are newer than the latest may overtake it, so a subscription to them starts from before the question.
    const asked = this.#playback.end;
    const latest =
      plan.kind === "filter"
        ? undefined
        : await demand(port, "rendezvous", rendezvous, "latest", { query: topic, closedOnly: false });

    const socket = port.socket(subscription.socketId);
    if (!socket) return subscriptions.suspend(subscription);
    if (!subscriptions.has(subscription)) return;
    const resumed = cursor === undefined ? undefined : this.#resumable(cursor, view);
    const afresh = typeof resumed !== "object";
    subscription.begun = true;
    subscription.behind = afresh ? asked : resumed.place;
    subscription.outdated = afresh
      ? latest
        ? { stream: incarnation.slice(0, 8), through: latest.sequence }
        : null
      : resumed.outdated;
    if (ack) socket.meter = { ...socket.meter, acks: true };

    const warnings = [...target.warnings, ...warningsFor(plan, directory, tally)];
    const subscribed = { type: "subscribed", body: `"warnings":${JSON.stringify(warnings)}` } as const;
    if (typeof resumed === "string") {
      // A client that loses this socket before the gap must be told again, so its first cursor leads nowhere.
      this.#playback.tell(socket, { ...subscription, behind: { position: 0, offset: 0 } }, subscribed);
      this.#playback.tell(socket, subscription, gapFrame(resumed));
    } else this.#playback.tell(socket, subscription, subscribed);

    if (latest?.json) {
      const { json, sequence } = latest;
      const item: Item = { type: "open", origin: rendezvous, settled: 0, sequence, topic, json, madeAt: port.now() };
      if (afresh) this.#playback.tell(socket, subscription, render(view, [item])[0]!);
      else if (latest.open && subscription.skipped.length === 0) subscription.skipped = [item];
    }
    await this.#playback.catchUp(socket.id);
  }

  /** The cursor, or why it cannot be resumed. */
  #resumable(text: string, view: View) {
    const cursor = parseCursor(text);
    if (!cursor) return "That is not a cursor.";
    if (gatewayName(cursor.gateway) !== this.#port.name) {
      return "The cursor has lapsed, or is another socket's. To resume, put a cursor in the URL too.";
    }
    if (cursor.view !== view.id) return "The cursor has lapsed, or is that of another subscription.";
    return this.#holdings.log.holds(view.id, cursor.place.position)
      ? cursor
      : "What followed the cursor is no longer kept.";
  }
}
