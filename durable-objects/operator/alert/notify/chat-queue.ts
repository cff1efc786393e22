import { type ChatFormat, chatBody, intervalsMs } from "../../../../core/notify/formats.ts";
import { addToBurst, emptyBurst } from "../../../../core/notify/wording.ts";
import { limits } from "../../../../core/protocol/limits.ts";
import { never } from "../../../../core/protocol/time.ts";
import { type Delivery, type Entry, type Item, untried } from "./change-log.ts";
import { followUpMs, idOf, type Outcome, retryPauseMs } from "./endpoint.ts";
import { entriesPerTurn, Queue } from "./queue.ts";

/** A change waits this long for others to share its message. */
const gatherMs = 1000;
/** A burst is over once nothing has come for `quiet`. Until then the gap between messages doubles, up to `most`. */
const gapMs = { quiet: 10_000, most: 30_000 } as const;
/** One message covers no more of the log than this, which keeps a turn short. */
const burstMax = { pages: 256, bytes: 2 * 1024 * 1024 } as const;

/** Sends one message at a time, each of which sums up all the changes that are waiting. */
export class ChatQueue extends Queue {
  pump(): number {
    const [{ port }, state] = [this.host, this.state];
    const first = this.oldestWaiting();
    if (!first) return state.undelivered > 0 ? port.now() : never;
    if (state.gone) return this.#abandonSome();
    // A gap that reminders have widened holds back no change.
    if (state.onlyReminded && state.lastChange >= first.sequence) state.gapMs = 0;
    const dueAt = Math.max(this.endpoint.freeAt(1), state.restUntil, first.at + gatherMs, state.sentAt + state.gapMs);
    if (dueAt > port.now()) return dueAt;
    port.background(this.#send(first));
    return port.now() + followUpMs;
  }

  wants({ change }: Item, remindedBy: number): boolean {
    return !change.repeat || !this.isBehind(this.state.oldest, remindedBy);
  }

  /** Failures are stored for the queue, and not for each of a message's many entries. */
  override deliveryOf(entry: Entry): Delivery {
    const [stored, { failures, lastDelivery: last }] = [super.deliveryOf(entry), this.state];
    if (stored !== untried || failures === 0 || !last || entry.at > Date.parse(last.time)) return stored;
    return { state: "waiting", attempts: failures, time: last.time, status: last.status, error: last.error };
  }

  /** Gives up a turn's worth of what is waiting, untried. Returns when to go on. */
  #abandonSome(): number {
    const error = "Discord answered 404, so nothing is sent to it until the alert is changed or a test succeeds.";
    let count = 0;
    for (let entry = this.oldestWaiting(); entry && count < entriesPerTurn; entry = this.oldestWaiting(), count++)
      this.finish(entry, { ...untried, state: "abandoned", error });
    this.host.noteAbandoned(count, error);
    return this.state.undelivered > 0 ? this.host.port.now() : never;
  }

  async #send(first: Entry): Promise<void> {
    const { port, log } = this.host;
    const burst = emptyBurst();
    let to = first.sequence;
    for (let pages = 0, bytes = 0; to < log.state.end && pages < burstMax.pages && bytes < burstMax.bytes; pages++) {
      const { page } = log.at(to);
      for (bytes += page.bytes; to < page.to; to++) if (this.isMine(log.at(to))) addToBurst(burst, log.at(to).change);
    }
    this.state.onlyReminded = this.state.lastChange < first.sequence;
    const whole = to === log.state.end;
    const format = this.endpoint.receiver.format as ChatFormat;
    const outcome = await this.endpoint.post(idOf(port, first), chatBody(format, burst, this.endpoint.template));
    if (!this.closed) {
      this.#settle(to, outcome);
      if (outcome.attempt.ok) this.#pace(first, whole);
    }
    this.host.runDue();
  }

  /** The message covered the entries before `to`. */
  #settle(to: number, { attempt, refused }: Outcome): void {
    const [{ port, log }, state, { ok, time, status, error }] = [this.host, this.state, attempt];
    const delivery: Delivery = {
      state: ok ? "delivered" : "abandoned",
      attempts: state.failures + 1,
      time,
      status,
      error,
    };
    const [now, waiting] = [port.now(), state.undelivered];
    this.noteAttempt(attempt);
    this.oldestWaiting();
    for (; state.oldest < to; state.oldest++) {
      const entry = log.at(state.oldest);
      if (!ok && !refused && log.ageOf(entry, now) <= limits.webhookRetryMs) break;
      if (this.isMine(entry)) this.finish(entry, delivery);
    }
    if (!ok && waiting > state.undelivered) this.host.noteAbandoned(waiting - state.undelivered, error!);
    if (state.oldest >= to) state.failures = 0;
    else {
      this.countFailure();
      state.restUntil = now + retryPauseMs(port, now - state.failingSince);
    }
  }

  /** `whole` is false if the message had no room for all that was waiting. */
  #pace(first: Entry, whole: boolean): void {
    const state = this.state;
    const intervalMs = intervalsMs[this.endpoint.receiver.format];
    const sameBurst = whole && first.at < state.sentAt + Math.max(state.gapMs, gapMs.quiet);
    state.gapMs = sameBurst ? Math.min(gapMs.most, 2 * Math.max(state.gapMs, intervalMs)) : intervalMs;
    state.sentAt = this.host.port.now();
  }
}
