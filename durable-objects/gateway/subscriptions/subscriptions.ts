import { digest } from "../../../core/protocol/hash.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { Item } from "../../../core/protocol/messages/delivery.ts";
import type { LogPosition, OutdatedResults, PastPosition } from "../../../core/protocol/subscriptions/cursor.ts";
import type { Port } from "../../../runtime/port.ts";
import { under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { Views } from "./views.ts";

const prefix = "subscription/";
/** How long a view outlives an `unsubscribe`, so that a page which resubscribes at once does not restart its query. */
export const lingerMs = 5000;
/** Covers the time that resuming takes, and lets sockets that close together share one write. */
const leaseMarginMs = 30_000;

/** One socket's subscription to a view. */
export interface Subscription {
  socketId: string;
  id: string;
  /** Null until the view has been found. */
  view: string | null;
  /** Whether `subscribed` has been sent. Until then it is not stored. */
  begun: boolean;
  outdated: OutdatedResults | null;
  /** Readings and alerts made up to this time are withheld, since the client may have had them from another gateway. */
  doubted?: number;
  /** The log position from which it must catch up. Null if it is caught up. */
  behind: LogPosition | null;
  /** Set if it asked with `from`. Until the past is sent, `behind` holds its place in the log. */
  past?: PastPosition | undefined;
  /** The newest open results that it was not sent. They are not logged, and follow when it has caught up. */
  skipped: Item[];
  /** Whether it has skipped any. Only this is stored, so after hibernation the gateway fetches the newest again. */
  owed?: boolean;
}

export const isInPast = ({ past }: Subscription) => past !== undefined && past.after !== null;

const keyOf = ({ socketId, id }: Subscription) => `${prefix}${socketId}/${digest(id)}`;
const none: ReadonlySet<Subscription> = new Set();

/** The subscriptions of a gateway's open sockets, by socket and by view. */
export class Subscriptions {
  size = 0;
  readonly #port: Port;
  readonly #records: Records;
  readonly #views: Views;
  readonly #bySocket = new Map<string, Map<string, Subscription>>();
  readonly #byView = new Map<string, Set<Subscription>>();

  constructor(port: Port, records: Records, views: Views) {
    this.#port = port;
    this.#records = records;
    this.#views = views;
    for (const key of records.keys(under(prefix))) this.#add(records.get<Subscription>(key)!);
    this.sweep();
  }

  ofSocket(socketId: string): ReadonlyMap<string, Subscription> {
    return this.#bySocket.get(socketId) ?? new Map();
  }

  on(view: string): ReadonlySet<Subscription> {
    return this.#byView.get(view) ?? none;
  }

  has(subscription: Subscription): boolean {
    return this.#bySocket.get(subscription.socketId)?.get(subscription.id) === subscription;
  }

  /** The ids of the records of the past that subscriptions hold. */
  pastsInUse(): Set<string> {
    const all = [...this.#bySocket.values()].flatMap((ofSocket) => [...ofSocket.values()]);
    return new Set(all.flatMap(({ past }) => past?.id ?? []));
  }

  /** A subscription that has no view yet. */
  create(socketId: string, id: string, behind: LogPosition): Subscription {
    return this.#add({ socketId, id, view: null, begun: false, outdated: null, behind, skipped: [] });
  }

  #add(subscription: Subscription): Subscription {
    const { socketId, id, view } = subscription;
    this.#bySocket.set(socketId, (this.#bySocket.get(socketId) ?? new Map()).set(id, subscription));
    this.size++;
    if (view !== null) this.attach(subscription, view);
    return subscription;
  }

  attach(subscription: Subscription, view: string): void {
    subscription.view = view;
    this.#byView.set(view, (this.#byView.get(view) ?? new Set()).add(subscription));
  }

  save(subscription: Subscription): void {
    if (this.has(subscription)) this.#records.put(keyOf(subscription), { ...subscription, skipped: [] });
  }

  /** Replaces its skipped open results. A row is written only when it starts or stops having any. */
  setSkipped(subscription: Subscription, items: Item[]): void {
    const owed = items.length > 0;
    subscription.skipped = items;
    if (owed === (subscription.owed ?? false)) return;
    subscription.owed = owed;
    if (subscription.begun) this.save(subscription);
  }

  /** Ends a subscription for good: the client unsubscribed, or it failed. */
  end(subscription: Subscription): void {
    this.#remove(subscription, lingerMs, lingerMs);
  }

  /** Ends a subscription whose socket has closed, and keeps its view so that the client can resume by cursor. */
  suspend(subscription: Subscription): void {
    // Gateways that lose their sockets together would otherwise all contend for the directory when the leases end.
    const marginMs = Math.round(leaseMarginMs * (1 - 0.4 * this.#port.random()));
    this.#remove(subscription, limits.resumeMs + leaseMarginMs / 2, limits.resumeMs + marginMs);
  }

  /** Suspends the subscriptions whose sockets are gone, since a restart closes sockets with no close event. */
  sweep(): void {
    for (const [socketId, ofSocket] of this.#bySocket) {
      if (!this.#port.socket(socketId)) for (const subscription of ofSocket.values()) this.suspend(subscription);
    }
  }

  /** Extends the view's lease to `leaseMs` if it has less than `leastMs` left. */
  #remove(subscription: Subscription, leastMs: number, leaseMs: number): void {
    if (!this.has(subscription)) return;
    const { socketId, id, begun } = subscription;
    const ofSocket = this.#bySocket.get(socketId)!;
    ofSocket.delete(id);
    if (ofSocket.size === 0) this.#bySocket.delete(socketId);
    this.size--;
    if (begun) this.#records.delete(keyOf(subscription));
    if (subscription.view === null) return;

    const onView = this.#byView.get(subscription.view)!;
    onView.delete(subscription);
    if (onView.size === 0) this.#byView.delete(subscription.view);
    const [view, now] = [this.#views.get(subscription.view)!, this.#port.now()];
    if (view.leasedUntil < now + leastMs) this.#views.update(view, { leasedUntil: now + leaseMs });
    if (onView.size === 0) this.#port.wakeBy(view.leasedUntil);
  }
}
