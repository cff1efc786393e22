import { readingsTopic } from "../../core/protocol/delivery.ts";
import type { Directory } from "../../core/protocol/directory.ts";
import { limits } from "../../core/protocol/limits.ts";
import { storedPlan } from "../../core/windows/query-set.ts";
import { fanOut } from "../control/calls.ts";
import { readDirectory } from "../control/directories.ts";
import { Failure, succeeds } from "../control/failure.ts";
import { findQuery } from "../control/results.ts";
import { Records } from "../kit/records.ts";
import type { Port } from "../port.ts";
import { Filters } from "./filters.ts";
import { Log } from "./log.ts";
import { Passes } from "./passes.ts";
import { Playback } from "./playback.ts";
import { Repeats } from "./repeats.ts";
import { type Subscription, Subscriptions } from "./subscriptions.ts";
import { whereFailure } from "./targets.ts";
import { type View, Views } from "./views.ts";
import { type Channel, offers, Watches } from "./watches.ts";
import { sendError } from "./wire.ts";

const retryMs = 30_000;
const recheckedKey = "recheckedAt";
/** How often a gateway that has any view looks after itself, at the least. */
export const tendMs = 300_000;

/** All that a gateway stores, and the upkeep by which each part goes when nothing needs it. */
export class Holdings {
  readonly views: Views;
  readonly subscriptions: Subscriptions;
  readonly passes: Passes;
  readonly watches: Watches;
  readonly repeats: Repeats;
  readonly log: Log;
  readonly playback: Playback;
  readonly #port: Port;
  readonly #records: Records;
  readonly #filters = new Map<string, Filters>();
  /** The views that are between two streams, and need the watches on both. */
  readonly #moving = new Set<View>();

  constructor(port: Port) {
    const records = new Records(port.store);
    this.#port = port;
    this.#records = records;
    this.views = new Views(port, records);
    this.subscriptions = new Subscriptions(port, records, this.views);
    this.passes = new Passes(port, records, this.subscriptions);
    this.watches = new Watches(port, records);
    this.repeats = new Repeats(records);
    this.log = new Log(records, ({ items }) => {
      for (const item of items) this.repeats.fresh(item);
    });
    this.playback = new Playback(port, this);
  }

  /** The share of its limits that is in use. */
  get fill(): number {
    return Math.max(
      Math.max(this.subscriptions.size, this.views.size) / limits.subscriptionsPerGatewayMax,
      this.views.characters / limits.filterCharactersPerGatewayMax,
    );
  }

  filtersOn(incarnation: string): Filters {
    if (!this.#filters.has(incarnation))
      this.#filters.set(incarnation, new Filters(this.#port, this.#records, incarnation));
    return this.#filters.get(incarnation)!;
  }

  /** The log is what `repeats` recovers from, so the two are brought up to date together. */
  checkpoint(): void {
    this.repeats.save(this.#port.now());
    this.log.tend(this.#port.now(), (id) => this.views.get(id) !== undefined);
  }

  fail(subscription: Subscription, { code, message, details }: Failure): void {
    const socket = this.subscriptions.has(subscription) && this.#port.socket(subscription.socketId);
    if (socket) sendError(socket, subscription.id, code, message, details);
    this.subscriptions.end(subscription);
  }

  /** Ends the views whose leases have run out, and releases what no view needs. In the end nothing is left. */
  async tend(): Promise<void> {
    const port = this.#port;
    const unheld = () => this.views.where(({ id }) => this.subscriptions.on(id).size === 0);
    this.subscriptions.sweep();
    for (const view of unheld()) if (view.leasedUntil <= port.now()) this.#drop(view);
    this.checkpoint();
    // Even when all is quiet: a restart closes sockets without a word, and only an event will notice.
    port.wakeBy(Math.min(port.now() + tendMs, ...unheld().map((view) => view.leasedUntil)));
    // In case word of a change did not get through.
    const due = this.#recheckDue();
    const streams = new Set(this.views.where(() => due).map(({ incarnation }) => incarnation));
    await fanOut([...streams], (incarnation) => succeeds(() => this.recheck(incarnation)));
    const released = await fanOut(this.watches.all(), (channel) => succeeds(() => this.#release(channel)));
    if (released.includes(false)) port.wakeBy(port.now() + retryMs);
    else if (this.views.size + this.subscriptions.size + this.passes.size + this.watches.all().length === 0)
      await port.erase();
  }

  /** Brings the views of a stream into line with its directory. */
  async recheck(incarnation: string): Promise<void> {
    // A view that is made meanwhile may be of a query that this copy of the directory is too old to know.
    const views = this.views.where((candidate) => candidate.incarnation === incarnation);
    const directory = await readDirectory(this.#port, incarnation);
    for (const view of views) {
      if (directory && (view.query === undefined || offers(directory, view.topic))) this.#redefine(view, directory);
      else await this.#follow(view, directory ? "query" : "stream");
    }
  }

  /** Issued tokens wake a gateway far more often than its streams need looking at. */
  #recheckDue(): boolean {
    if (this.passes.size === 0) return true;
    const due = this.#port.now() >= (this.#records.get<number>(recheckedKey) ?? 0) + tendMs;
    if (due) this.#records.put(recheckedKey, this.#port.now());
    return due;
  }

  async #release(channel: Channel): Promise<void> {
    const { incarnation, topic } = channel;
    const filters = topic === readingsTopic ? this.filtersOn(incarnation) : undefined;
    await filters?.flush();
    const viewed = (view: View) => view.topic === topic && (view.incarnation === incarnation || this.#moving.has(view));
    await this.watches.release(channel, () => filters?.empty === false || this.views.where(viewed).length > 0);
    if (this.watches.anyOn(incarnation)) return;
    this.checkpoint();
    this.repeats.forget(incarnation);
    this.filtersOn(incarnation).erase();
    this.#filters.delete(incarnation);
  }

  /** The view's query is no longer in its stream. It follows the query to another, or ends. */
  async #follow(view: View, deleted: "stream" | "query"): Promise<void> {
    const moved = view.query === undefined ? null : await findQuery(this.#port, view.query);
    if (moved?.entry.incarnation !== view.topic || !offers(moved.directory, view.topic)) {
      return this.#drop(view, new Failure(404, `${deleted}_deleted`, `The ${deleted} has been deleted.`));
    }
    this.#moving.add(view);
    await this.watches
      .establish({ directory: moved.directory, topic: view.topic })
      .finally(() => this.#moving.delete(view));
    if (!this.views.get(view.id) || view.incarnation === moved.directory.incarnation) return;
    this.views.update(view, { incarnation: moved.directory.incarnation });
    this.playback.interrupt(
      view,
      "The query has moved to another stream. Any results that were missed are in its history.",
    );
    this.#redefine(view, moved.directory);
  }

  /** A named query may have new SQL, under which a view's `where` may no longer make sense. */
  #redefine(view: View, { queries }: Directory): void {
    const query = queries.find(({ id, operator }) => id === view.topic && operator !== null);
    if (!query || !this.views.get(view.id)) return;
    const restriction = view.restriction && { ...view.restriction, version: query.version };
    if (query.sql === view.sql && restriction?.version === view.restriction?.version) return;
    const failure = whereFailure(view, storedPlan(query.sql));
    if (failure) this.#drop(view, failure);
    else this.views.update(view, { sql: query.sql, restriction });
  }

  /** Without a failure to tell them of, it must have no subscriptions. */
  #drop(view: View, failure?: Failure): void {
    if (!this.views.get(view.id)) return;
    if (failure) for (const subscription of this.subscriptions.on(view.id)) this.fail(subscription, failure);
    this.views.delete(view);
    if (view.topic === readingsTopic) this.filtersOn(view.incarnation).remove(view.id);
  }
}
