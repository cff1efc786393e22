import { webhookBody } from "../../../../core/notify/formats.ts";
import { limits } from "../../../../core/protocol/limits.ts";
import type { Receiver } from "../../../../core/protocol/metadata/receivers.ts";
import { never } from "../../../../core/protocol/time.ts";
import { Backlog, type Lane } from "./backlog.ts";
import { type Delivery, type Entry, type Item, untried } from "./change-log.ts";
import { followUpMs, idOf, type Outcome, retryPauseMs, retryPauseMsMax } from "./endpoint.ts";
import { entriesPerTurn, Queue, type QueueHost, type QueueState } from "./queue.ts";

/** With more than this many waiting, the receiver gets a rest after each run of this many failures. */
const roundLength = 64;
/** A retry is `prompt` after fewer attempts than this, or if it is of one of the newest entries. */
const prompt = { attempts: 2, newest: 16 } as const;

/**
 * Sends each change as a message of its own. A group's go in order, and hold up no other group's.
 *
 * Entries are taken from the log in order. One that fails moves to the backlog, and so do the later ones of its group.
 * A receiver that refuses many groups looks like one that is down, so a rest holds back only the `slow` retries, and new
 * entries still go. If the receiver has not answered at all, it holds back everything.
 *
 * A reminder with a change after it in the log moves to the backlog untried, and goes once the changes have.
 */
export class GroupQueue extends Queue {
  readonly #backlog: Backlog;
  /** By group, the sequence of the entry that is being sent. */
  readonly #sending = new Map<string, number>();
  /** The next entry to take from the log. `state.next` stays behind it at an entry whose first attempt is under way. */
  #cursor: number;
  readonly #firstAttempts = new Set<number>();
  #turn = 0;

  constructor(host: QueueHost, receiver: Receiver, state: QueueState) {
    super(host, receiver, state);
    this.#backlog = new Backlog(host.records, receiver.id, state);
    this.#cursor = state.next;
  }

  pump(connections: number): number {
    const [{ port, log }, state] = [this.host, this.state];
    if (state.undelivered === 0) return never;
    const now = port.now();
    const restUntil = state.undelivered > roundLength ? state.restUntil : 0;
    const freeAt = () => Math.max(this.endpoint.freeAt(connections), state.unanswered >= roundLength ? restUntil : 0);
    this.#cursor = Math.max(this.#cursor, state.oldest);
    const scanTo = Math.min(log.state.end, this.#cursor + entriesPerTurn);
    // These take turns, so that none starves.
    const sources = [
      () => this.#takeFromLog(scanTo),
      () => this.#takeDue("prompt"),
      () => (restUntil > now ? undefined : this.#takeDue("slow")),
      () => (this.#cursor > state.lastChange ? this.#takeDue("reminder") : undefined),
    ];
    for (let misses = 0; misses < sources.length && freeAt() <= now; ) {
      const entry = sources[this.#turn++ % sources.length]!();
      misses = entry ? 0 : misses + 1;
      if (entry) port.background(this.#send(entry));
    }
    state.next = Math.min(this.#cursor, ...this.#firstAttempts);

    const followUpAt = this.#sending.size > 0 ? now + followUpMs : never;
    if (this.#cursor < log.state.end) return Math.min(followUpAt, Math.max(now, freeAt()));
    const dueAt = Math.min(
      this.#nextDueAt("prompt"),
      this.#nextDueAt("reminder"),
      Math.max(restUntil, this.#nextDueAt("slow")),
    );
    return Math.min(followUpAt, Math.max(now, dueAt, freeAt()));
  }

  wants({ key, change }: Item, remindedBy: number): boolean {
    if (!change.repeat) return true;
    if (this.isBehind(Math.max(this.#cursor, this.state.oldest), remindedBy)) return false;
    return !this.#sending.has(key) && this.#backlog.firstOf(key) === never;
  }

  override retarget(receiver: Receiver): void {
    super.retarget(receiver);
    this.#backlog.hasten(retryPauseMsMax);
  }

  override close(): void {
    super.close();
    this.#backlog.erase();
  }

  /** Called once for each attempt, just before it. */
  protected bodyOf({ change }: Entry): string {
    return webhookBody(change, this.endpoint.template);
  }

  protected override finish(entry: Entry, delivery: Delivery): void {
    if (this.#isReached(entry)) this.#backlog.remove(entry);
    this.#backlog.unschedule(delivery.due);
    super.finish(entry, delivery);
    const next = this.#backlog.firstOf(entry.key);
    if (next !== never) this.#schedule(this.host.log.at(next), untried, this.host.port.now());
  }

  /** Whether an entry is in the backlog, or has ended. */
  #isReached(entry: Entry): boolean {
    return this.deliveryOf(entry) !== untried;
  }

  #takeFromLog(to: number): Entry | undefined {
    const { log } = this.host;
    while (this.#cursor < to) {
      const entry = log.at(this.#cursor++);
      if (!this.isMine(entry) || this.#isReached(entry)) continue;
      const sending = this.#sending.get(entry.key);
      if (sending === undefined && !entry.change.repeat) this.#dropReminderBefore(entry);
      if (sending === undefined && this.#backlog.firstOf(entry.key) > entry.sequence) {
        if (entry.change.repeat && entry.sequence < this.state.lastChange) {
          this.#backlog.add(entry);
          this.#schedule(entry, untried, 0, "reminder");
          continue;
        }
        this.#firstAttempts.add(entry.sequence);
        return entry;
      }
      this.#backlog.add(entry);
      log.setDelivery(entry, this.endpoint.receiver.id, { ...untried });
      // The entry that is being sent may have been abandoned meanwhile, and then its end schedules no other.
      if (sending !== undefined && !this.#isWaiting(sending) && this.#backlog.firstOf(entry.key) === entry.sequence)
        this.#schedule(entry, untried, 0);
    }
    return undefined;
  }

  #dropReminderBefore({ key, sequence }: Entry): void {
    const first = this.#backlog.firstOf(key);
    const earlier = first < sequence ? this.host.log.at(first) : undefined;
    if (earlier?.change.repeat) this.abandon(earlier, "A newer change took the reminder's place.");
  }

  #isWaiting(sequence: number): boolean {
    const { log } = this.host;
    return sequence >= this.state.oldest && this.deliveryOf(log.at(sequence)).state === "waiting";
  }

  /** The first of a lane that is due by then, and whose group has no attempt under way. */
  #firstFree(lane: Lane, byMs: number) {
    const sending = [...this.#sending.values()];
    return this.#backlog
      .due(lane, byMs, sending.length + 1)
      .find(({ sequence }) => !sending.includes(sequence) && !this.#sending.has(this.host.log.at(sequence).key));
  }

  #takeDue(lane: Lane): Entry | undefined {
    const found = this.#firstFree(lane, this.host.port.now());
    return found && this.host.log.at(found.sequence);
  }

  #nextDueAt(lane: Lane): number {
    return this.#firstFree(lane, never)?.dueAt ?? never;
  }

  #schedule(entry: Entry, delivery: Delivery, dueAt: number, lane?: Lane): void {
    this.#backlog.unschedule(delivery.due);
    const isPrompt = delivery.attempts < prompt.attempts || entry.sequence >= this.host.log.state.end - prompt.newest;
    const due = this.#backlog.schedule(entry.sequence, lane ?? (isPrompt ? "prompt" : "slow"), Math.floor(dueAt));
    this.host.log.setDelivery(entry, this.endpoint.receiver.id, { ...delivery, due });
  }

  async #send(entry: Entry): Promise<void> {
    this.#sending.set(entry.key, entry.sequence);
    const outcome = await this.endpoint.post(idOf(this.host.port, entry), this.bodyOf(entry));
    this.#sending.delete(entry.key);
    this.#firstAttempts.delete(entry.sequence);
    if (!this.closed && this.#isWaiting(entry.sequence)) this.#settle(entry, outcome);
    this.host.runDue();
  }

  #settle(entry: Entry, { attempt, refused }: Outcome): void {
    const [{ port, log }, state, { ok, time, status, error }] = [this.host, this.state, attempt];
    const [now, before] = [port.now(), this.deliveryOf(entry)];
    const delivery = { ...before, attempts: before.attempts + 1, time, status, error };
    this.noteAttempt(attempt);
    if (ok) {
      Object.assign(state, { failures: 0, unanswered: 0, restUntil: 0 });
      this.finish(entry, { ...delivery, state: "delivered" });
    } else if (refused || log.ageOf(entry, now) > limits.webhookRetryMs) {
      this.finish(entry, { ...delivery, state: "abandoned" });
      this.host.noteAbandoned(1, error!);
    } else {
      if (!this.#isReached(entry)) this.#backlog.add(entry);
      this.#schedule(entry, delivery, now + retryPauseMs(port, log.ageOf(entry, now)));
      this.countFailure();
      state.unanswered = status === null ? state.unanswered + 1 : 0;
      if (state.failures % roundLength === 0) state.restUntil = now + retryPauseMs(port, now - state.failingSince);
    }
  }
}
