import type { Receiver } from "../../../../core/protocol/metadata/receivers.ts";
import type { Attempt, DeliveryCounts } from "../../../../core/protocol/schemas/notifications.ts";
import type { Port } from "../../../../runtime/port.ts";
import type { Records } from "../../../../runtime/storage/records.ts";
import type { BacklogState } from "./backlog.ts";
import { type ChangeLog, type Delivery, type Entry, type Item, isFor, untried } from "./change-log.ts";
import { Endpoint, type EndpointState } from "./endpoint.ts";

/** The most entries that one step of a turn goes through one by one. The alarm goes on from there. */
export const entriesPerTurn = 256;

/** What is stored about one receiver. */
export interface QueueState extends DeliveryCounts, EndpointState, BacklogState {
  /** No entry before this sequence is waiting. */
  oldest: number;
  /** The sequence of its newest entry that is not a reminder. */
  lastChange: number;
  /** The attempts that have failed since the last that succeeded, and when the first did. */
  failures: number;
  failingSince: number;
  /** Failures hold messages back until this time. Which ones depends on the kind of queue. */
  restUntil: number;
  /** In a `GroupQueue`: each earlier entry has a `Delivery`, or is not for this receiver. */
  next: number;
  /** In a `GroupQueue`: the failures in a row that had no answer. */
  unanswered: number;
  /** In an `IncidentQueue`: the incidents that it has a record of. */
  incidents: number;
  /** In a `ChatQueue`: when its last message was answered, and how long the next one waits after that. */
  sentAt: number;
  gapMs: number;
  /** In a `ChatQueue`: its last message had nothing but reminders. */
  onlyReminded: boolean;
}

export function newQueueState(end: number): QueueState {
  const counts = { undelivered: 0, abandoned: 0, lastDelivery: null };
  const pace = { readyAt: 0, failures: 0, failingSince: 0, restUntil: 0, unanswered: 0, sentAt: 0, gapMs: 0 };
  return {
    ...counts,
    ...pace,
    oldest: end,
    next: end,
    held: 0,
    aheadMs: 0,
    gone: false,
    incidents: 0,
    lastChange: 0,
    onlyReminded: false,
  };
}

/** The notifier, as its queues see it. */
export interface QueueHost {
  readonly port: Port;
  readonly records: Records;
  readonly log: ChangeLog;
  secret(): string;
  noteAttempt(attempt: Attempt): void;
  noteAbandoned(count: number, reason: string): void;
  /** Stores what has changed, and pumps every queue. */
  runDue(): void;
}

/** One receiver's way through the log. Subclasses decide what to send next. */
export abstract class Queue {
  readonly state: QueueState;
  readonly endpoint: Endpoint;
  protected readonly host: QueueHost;
  /** Once set, an attempt that is still under way changes nothing. */
  protected closed = false;

  constructor(host: QueueHost, receiver: Receiver, state: QueueState) {
    this.host = host;
    this.state = state;
    this.endpoint = new Endpoint(host.port, receiver, state, () => host.secret());
  }

  /** Starts the attempts that are due, up to `connections` at once, and returns when to look again. */
  abstract pump(connections: number): number;

  /**
   * Whether an item that is about to be logged is worth sending here. A reminder is not if its group's last message may
   * still be waiting. That message was logged at `remindedBy` or earlier.
   */
  abstract wants(item: Item, remindedBy: number): boolean;

  /** Counts the items that are about to be logged. */
  expect(items: Item[]): void {
    const [{ end }, state] = [this.host.log.state, this.state];
    if (state.undelivered === 0) state.oldest = end;
    for (const [index, item] of items.entries()) {
      if (!this.isMine(item)) continue;
      state.undelivered++;
      if (!item.change.repeat) state.lastChange = end + index;
    }
  }

  /** The alert was saved again, perhaps to mend this receiver, so failed messages are tried at once. */
  retarget(receiver: Receiver): void {
    this.endpoint.receiver = receiver;
    Object.assign(this.state, { failures: 0, unanswered: 0, restUntil: 0 });
  }

  /** Drops all that is waiting. */
  close(): void {
    this.closed = true;
  }

  /** Moves `oldest` on, by a turn's worth at most. Returns the entry there, if that is waiting. */
  oldestWaiting(): Entry | undefined {
    const [{ log }, state] = [this.host, this.state];
    if (state.undelivered === 0) state.oldest = log.state.end;
    for (const to = Math.min(log.state.end, state.oldest + entriesPerTurn); state.oldest < to; state.oldest++) {
      const entry = log.at(state.oldest);
      if (this.isMine(entry) && this.deliveryOf(entry).state === "waiting") return entry;
    }
    return undefined;
  }

  /** `entry` must be the first of its group that waits, as the one that `oldestWaiting` gives is. */
  abandon(entry: Entry, reason: string): void {
    this.finish(entry, { ...this.deliveryOf(entry), state: "abandoned", error: reason });
    this.host.noteAbandoned(1, reason);
  }

  deliveryOf(entry: Entry): Delivery {
    return this.host.log.deliveryOf(entry, this.endpoint.receiver.id) ?? untried;
  }

  protected isMine(item: Item): boolean {
    return isFor(item, this.endpoint.receiver.id);
  }

  /** Whether it has yet to send what was logged by that time, given that it has come as far as `sequence`. */
  protected isBehind(sequence: number, time: number): boolean {
    const { log } = this.host;
    return this.state.undelivered > 0 && sequence < log.state.end && log.at(sequence).at <= time;
  }

  /** Ends an entry's wait. */
  protected finish(entry: Entry, delivery: Delivery): void {
    this.host.log.setDelivery(entry, this.endpoint.receiver.id, { ...delivery, due: undefined });
    this.state.undelivered--;
    if (delivery.state === "abandoned") this.state.abandoned++;
  }

  protected noteAttempt(attempt: Attempt): void {
    this.state.lastDelivery = attempt;
    this.host.noteAttempt(attempt);
  }

  protected countFailure(): void {
    if (this.state.failures++ === 0) this.state.failingSince = this.host.port.now();
  }
}
