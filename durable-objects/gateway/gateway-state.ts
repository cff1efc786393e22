import { type Failure, succeeds } from "../../cluster/errors.ts";
import { getOrCreate } from "../../core/lists.ts";
import { limits } from "../../core/protocol/limits.ts";
import { readingsTopic } from "../../core/protocol/messages/delivery.ts";
import { fanOut } from "../../runtime/calls.ts";
import type { Port } from "../../runtime/port.ts";
import { Records } from "../../runtime/storage/records.ts";
import { SocketAuth } from "./auth/socket-auth.ts";
import { sendError } from "./delivery/flow-control.ts";
import { Playback } from "./delivery/playback.ts";
import { Rendering } from "./delivery/rendering.ts";
import { RepeatFilter } from "./delivery/repeat-filter.ts";
import { ReplayLog } from "./delivery/replay-log.ts";
import { ViewBudgets } from "./delivery/view-budgets.ts";
import { Pasts } from "./past/pasts.ts";
import { type Subscription, Subscriptions } from "./subscriptions/subscriptions.ts";
import { ViewTracker } from "./subscriptions/view-tracker.ts";
import { type View, Views } from "./subscriptions/views.ts";
import type { Channel } from "./upstream/channel.ts";
import { FilterSync } from "./upstream/filter-sync.ts";
import { Watches } from "./upstream/watches.ts";

const retryMs = 30_000;
const recheckedKey = "recheckedAt";
/** A gateway that has any view cleans up at least this often. */
export const cleanUpMs = 300_000;

/** Everything that a gateway stores, and the clean-up that removes each part when nothing needs it. */
export class GatewayState {
  readonly port: Port;
  readonly views: Views;
  readonly subscriptions: Subscriptions;
  readonly pasts: Pasts;
  readonly auth: SocketAuth;
  readonly watches: Watches;
  readonly repeats: RepeatFilter;
  readonly log: ReplayLog;
  readonly budgets: ViewBudgets;
  readonly rendering: Rendering;
  readonly playback: Playback;
  readonly tracker: ViewTracker;
  readonly #records: Records;
  readonly #filters = new Map<string, FilterSync>();

  constructor(port: Port) {
    const records = new Records(port.store);
    this.port = port;
    this.#records = records;
    this.views = new Views(port, records);
    this.subscriptions = new Subscriptions(port, records, this.views);
    this.pasts = new Pasts(port, records, () => this.subscriptions.pastsInUse());
    this.auth = new SocketAuth(port, records, this.subscriptions);
    this.watches = new Watches(port, records);
    this.repeats = new RepeatFilter(records);
    this.log = new ReplayLog(records, ({ items }) => {
      for (const item of items) this.repeats.fresh(item);
    });
    this.budgets = new ViewBudgets({
      now: () => port.now(),
      tokensOn: (view) => [...this.subscriptions.on(view.id)].map(({ socketId }) => this.auth.tokenOf(socketId)),
      stop: (view, failure) => this.drop(view, failure),
    });
    this.rendering = new Rendering(this.budgets);
    this.playback = new Playback(port, this);
    this.tracker = new ViewTracker(port, this);
  }

  /** The share of its limits that is in use. */
  get fill(): number {
    return Math.max(
      Math.max(this.subscriptions.size, this.views.size) / limits.subscriptionsPerGatewayMax,
      this.views.characters / limits.filterCharactersPerGatewayMax,
    );
  }

  filtersOn(incarnation: string): FilterSync {
    return getOrCreate(this.#filters, incarnation, () => new FilterSync(this.port, this.#records, incarnation));
  }

  /** `repeats` is recovered from the log's open segment, so it must be saved whenever that segment is sealed. */
  checkpoint(): void {
    this.repeats.save(this.port.now());
    this.log.sealAndTrim(this.port.now(), (id) => this.views.get(id) !== undefined);
  }

  /** Ends a subscription with an error. With `suspend`, its client can resume it by cursor. */
  fail(subscription: Subscription, { code, message, details }: Failure, how: "end" | "suspend" = "end"): void {
    const socket = this.subscriptions.has(subscription) && this.port.socket(subscription.socketId);
    if (socket) sendError(socket, subscription.id, code, message, details);
    this.subscriptions[how](subscription);
  }

  /** Drops views whose leases have expired, releases watches that no view needs, and erases the gateway once empty. */
  async cleanUp(): Promise<void> {
    const port = this.port;
    const unheld = () => this.views.where(({ id }) => this.subscriptions.on(id).size === 0);
    this.subscriptions.sweep();
    for (const view of unheld()) if (view.leasedUntil <= port.now()) this.drop(view);
    this.pasts.sweep();
    this.checkpoint();
    // Wake even when idle: a restart closes sockets with no close event, so they are noticed only on the next event.
    port.wakeBy(Math.min(port.now() + cleanUpMs, ...unheld().map((view) => view.leasedUntil)));
    // Recheck the views, to renew leases and in case a notice of a change was lost.
    const due = this.#recheckDue();
    const streams = new Set(this.views.where(() => due).map(({ incarnation }) => incarnation));
    await fanOut([...streams], (incarnation) => succeeds(() => this.tracker.recheck(incarnation)));
    const released = await fanOut(this.watches.all(), (channel) => succeeds(() => this.#release(channel)));
    if (released.includes(false)) port.wakeBy(port.now() + retryMs);
    else if (this.views.size + this.subscriptions.size + this.auth.size + this.watches.all().length === 0)
      await port.erase();
  }

  /** Checking issued tokens wakes a gateway far more often than its views need rechecking. */
  #recheckDue(): boolean {
    if (this.auth.size === 0) return true;
    const due = this.port.now() >= (this.#records.get<number>(recheckedKey) ?? 0) + cleanUpMs;
    if (due) this.#records.put(recheckedKey, this.port.now());
    return due;
  }

  async #release(channel: Channel): Promise<void> {
    const { incarnation, topic } = channel;
    const filters = topic === readingsTopic ? this.filtersOn(incarnation) : undefined;
    await filters?.flush();
    const viewed = (view: View) =>
      view.topic === topic && (view.incarnation === incarnation || this.tracker.isMoving(view));
    await this.watches.release(channel, () => filters?.empty === false || this.views.where(viewed).length > 0);
    if (this.watches.anyOn(incarnation)) return;
    this.checkpoint();
    this.repeats.forget(incarnation);
    this.filtersOn(incarnation).erase();
    this.#filters.delete(incarnation);
  }

  /** Removes a view, and ends its subscriptions with `failure`. Without a failure, it must have no subscriptions. */
  drop(view: View, failure?: Failure): void {
    if (!this.views.get(view.id)) return;
    if (failure) for (const subscription of this.subscriptions.on(view.id)) this.fail(subscription, failure);
    this.views.delete(view);
    if (view.topic === readingsTopic) this.filtersOn(view.incarnation).remove(view.id);
  }
}
