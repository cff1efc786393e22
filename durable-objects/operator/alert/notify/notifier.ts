import { isChat } from "../../../../core/notify/formats.ts";
import type { MessageColumns } from "../../../../core/notify/samples.ts";
import { limits, sizes } from "../../../../core/protocol/limits.ts";
import type { AlertHistoryRange } from "../../../../core/protocol/messages/operators.ts";
import type { AlertWork } from "../../../../core/protocol/metadata/alerts.ts";
import { type Receiver, receiversOf } from "../../../../core/protocol/metadata/receivers.ts";
import type {
  AlertHistory,
  AlertTest,
  DeliveryCounts,
  DeliveryStatus,
} from "../../../../core/protocol/schemas/notifications.ts";
import { never, parseDuration } from "../../../../core/protocol/time.ts";
import type { Port } from "../../../../runtime/port.ts";
import type { Records } from "../../../../runtime/storage/records.ts";
import { ChangeLog, type Item, isFor, type LogState } from "./change-log.ts";
import { ChatQueue } from "./chat-queue.ts";
import { GroupQueue } from "./group-queue.ts";
import { readHistory, removedReason } from "./history.ts";
import { IncidentQueue } from "./incident-queue.ts";
import { newQueueState, type Queue, type QueueHost, type QueueState } from "./queue.ts";
import { shedExcess, trimLog } from "./retention.ts";
import { sendTest } from "./test-message.ts";
import { earlierState, takeEarlierMessages } from "./upgrade.ts";

const stateKey = "notifier";
/** One of the object's connections is left for its standby and its subscribers. */
const connections = sizes.fanOut - 1;

interface State extends Omit<DeliveryCounts, "undelivered"> {
  log: LogState;
  /** By the receiver's id. */
  queues: Record<string, QueueState>;
  /** PagerDuty receivers that were removed, and may still have incidents to resolve. */
  closing: { receiver: Receiver; state: QueueState; at: number }[];
}

export interface NotifierSource {
  target(): Pick<AlertWork, "name" | "rule" | "notify" | "webhook" | "secret">;
  /** Must call `pump`, or `close` if the alert has been deleted. */
  runDue(): void;
}

/**
 * Keeps an alert's history, and delivers its changes at least once. Each receiver has a queue and connections of its
 * own, so it holds up no other. After `targetChanged`, the caller must call `pump` before it next awaits, since that
 * stores the state.
 */
export class Notifier {
  readonly #host: QueueHost;
  readonly #source: NotifierSource;
  readonly #state: State;
  #saved: string;
  readonly #pushed: Item[] = [];
  /** In the order of `notify`. */
  #queues: Queue[];
  readonly #closing = new Map<State["closing"][number], IncidentQueue>();

  constructor(port: Port, records: Records, source: NotifierSource) {
    const stored = records.get<State>(stateKey);
    const earlier = stored ? undefined : earlierState(records);
    const { sequence = 0, abandoned = 0, lastDelivery = null } = earlier ?? {};
    const log = { start: sequence + 1, end: sequence + 1, bytes: 0, pausedMs: 0, pausedAt: null };
    const state: State = stored ?? { log, queues: {}, closing: [], abandoned, lastDelivery };
    this.#state = state;
    this.#source = source;
    this.#host = {
      port,
      records,
      log: new ChangeLog(records, state.log),
      secret: () => source.target().secret,
      runDue: () => source.runDue(),
      noteAttempt(attempt) {
        state.lastDelivery = attempt;
      },
      noteAbandoned(count, reason) {
        state.abandoned += count;
        port.log({ event: "webhook_abandoned", alert: source.target().name, count, reason });
      },
    };
    this.#queues = receiversOf(source.target()).map((receiver) => this.#openQueue(receiver));
    for (const each of state.closing) this.#closing.set(each, new IncidentQueue(this.#host, each.receiver, each.state));
    this.#saved = earlier ? "" : JSON.stringify(state);
    if (!earlier) return;
    for (const queue of this.#queues) Object.assign(queue.state, { abandoned, lastDelivery });
    for (const { items, at } of takeEarlierMessages(records)) this.#append(items, at);
    this.#save();
  }

  get status(): DeliveryStatus {
    const receivers = this.#queues.map(
      ({ endpoint: { receiver }, state: { undelivered, abandoned, lastDelivery } }) => ({
        receiver: receiver.id,
        format: receiver.format,
        undelivered,
        abandoned,
        lastDelivery,
      }),
    );
    const { abandoned, lastDelivery } = this.#state;
    return {
      undelivered: receivers.reduce((sum, each) => sum + each.undelivered, 0),
      abandoned,
      lastDelivery,
      receivers,
    };
  }

  /** All the pushes of a turn are stored together, in that turn's commit. They are sent from the next `pump`. */
  push(items: Omit<Item, "number">[]): void {
    if (this.#pushed.length === 0) this.#host.port.background(Promise.resolve().then(() => this.#save()));
    for (const item of items) this.#pushed.push(item);
  }

  /** A receiver that keeps its id keeps its queue, even at a new URL. What waits for any other is abandoned. */
  targetChanged(): void {
    const before = this.#queues;
    this.#queues = receiversOf(this.#source.target()).map((receiver) => {
      const kept = before.find(({ endpoint }) => endpoint.receiver.id === receiver.id);
      kept?.retarget(receiver);
      return kept ?? this.#openQueue(receiver);
    });
    for (const queue of before) if (!this.#queues.includes(queue)) this.#closeQueue(queue, removedReason);
  }

  /**
   * Starts the attempts that are due, and returns when to look again. While it is `paused`, every queue keeps what it
   * has.
   */
  pump({ paused } = { paused: false }): number {
    const [{ port, log }, queues] = [this.#host, this.#queues];
    log.setPaused(paused, port.now());
    this.#appendPushed();
    const behind = [...queues.map(shedExcess), trimLog(log, queues, port.now())].includes(true);
    // The other formats take one connection each, and the webhooks share out the rest.
    const webhooks = queues.filter(({ endpoint }) => endpoint.receiver.format === "webhook");
    const share = Math.max(1, Math.floor((connections - queues.length + webhooks.length) / webhooks.length));
    const times = paused ? [] : queues.map((queue) => queue.pump(webhooks.includes(queue) ? share : 1));
    return Math.min(behind ? port.now() : never, ...times, this.#pumpClosing());
  }

  /** In place of `pump`, once the alert has been deleted. Returns `never` when no incident is left to resolve. */
  close(): number {
    for (const queue of this.#queues.splice(0)) this.#closeQueue(queue, null);
    return this.#pumpClosing();
  }

  history(range: AlertHistoryRange): AlertHistory {
    return readHistory(this.#host.port, this.#host.log, this.#queues, range);
  }

  async test(columns: MessageColumns): Promise<AlertTest> {
    const { name } = this.#source.target();
    const deliveries = await Promise.all(this.#queues.map((queue) => sendTest(this.#host.port, name, columns, queue)));
    this.#source.runDue();
    return { deliveries };
  }

  #appendPushed(): void {
    if (this.#pushed.length > 0) this.#append(this.#pushed.splice(0), this.#host.port.now());
  }

  #append(items: Item[], at: number): void {
    const { log } = this.#host;
    const target = this.#source.target();
    const remindedBy = at - parseDuration(target.rule.repeat ?? "0s")!;
    const logged = items.map((item): Item => {
      if (item.muted) return item;
      const to = this.#queues
        .filter((queue) => isFor(item, queue.endpoint.receiver.id) && queue.wants(item, remindedBy))
        .map(({ endpoint }) => endpoint.receiver.id);
      return to.length === this.#queues.length ? item : { ...item, to };
    });
    // Once the log has outgrown the history, reminders that go to nobody would crowd out what is waiting.
    const isCrowded = log.state.bytes > limits.alertHistoryBytesMax;
    const kept = logged.filter(({ change, muted, to }) => !(isCrowded && change.repeat && (muted || to?.length === 0)));
    for (const queue of this.#queues) queue.expect(kept);
    log.append(kept, receiversOf(target), at);
  }

  #openQueue(receiver: Receiver): Queue {
    const { id, format } = receiver;
    this.#state.queues[id] ??= newQueueState(this.#state.log.end);
    const QueueClass = isChat(format) ? ChatQueue : format === "pagerduty" ? IncidentQueue : GroupQueue;
    return new QueueClass(this.#host, receiver, this.#state.queues[id]);
  }

  #closeQueue(queue: Queue, reason: string | null): void {
    const { endpoint, state } = queue;
    if (reason && state.undelivered > 0) this.#host.noteAbandoned(state.undelivered, reason);
    queue.close();
    delete this.#state.queues[endpoint.receiver.id];
    // A deleted alert that restarts opens its receivers again, beside those that are already closing.
    const isClosing = [...this.#closing.keys()].some(({ receiver }) => receiver.id === endpoint.receiver.id);
    if (!(queue instanceof IncidentQueue) || isClosing) return;
    this.#closing.set({ receiver: endpoint.receiver, state, at: this.#host.port.now() }, queue);
    if (this.#closing.size > 2 * limits.alertReceiversMax) [...this.#closing.values()][0]!.forgetOpen();
  }

  /** Also stores the state. */
  #pumpClosing(): number {
    let dueAt = never;
    for (const [closing, queue] of this.#closing) {
      const at = queue.resolveOpen(closing.at);
      if (at === never) this.#closing.delete(closing);
      dueAt = Math.min(dueAt, at);
    }
    this.#state.closing = [...this.#closing.keys()];
    this.#save();
    return dueAt;
  }

  #save(): void {
    this.#appendPushed();
    this.#host.log.save();
    const text = JSON.stringify(this.#state);
    if (text !== this.#saved) this.#host.records.put(stateKey, this.#state);
    this.#saved = text;
  }
}
