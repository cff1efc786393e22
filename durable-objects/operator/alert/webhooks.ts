import { limits, sizes } from "../../../core/protocol/limits.ts";
import type { AlertWork } from "../../../core/protocol/metadata/alerts.ts";
import { incarnationOf } from "../../../core/protocol/names.ts";
import type { AlertStatus } from "../../../core/protocol/schemas/replies.ts";
import { formatTime } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import { onwards, sortable, under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { signatureHeaders } from "./webhook-signature.ts";

const prefix = "webhook/";
const stateKey = "webhooks";
/** Only this many of the oldest messages are tried, so a receiver that is down costs the same however many wait. */
const headMax = 64;
const pauseMs = { first: 1000, most: 10 * 60_000 } as const;
/** If a restart loses an attempt, the alarm notices within this time. */
const followUpMs = 2000;

interface Message {
  sequence: number;
  /** The key of its group. */
  group: string;
  queuedAt: number;
  dueAt: number;
  body: string;
}

interface QueuedMessage extends Omit<Message, "body"> {
  sending: boolean;
}

interface State extends Pick<AlertStatus, "undelivered" | "abandoned" | "lastDelivery"> {
  sequence: number;
}

interface WebhookSource {
  target(): Pick<AlertWork, "name" | "webhook" | "secret">;
  runDue(): void;
}

/** A durable queue that retries an alert's webhooks. A group's messages go in order, and hold up no other group's. */
export class Webhooks {
  readonly #port: Port;
  readonly #records: Records;
  readonly #source: WebhookSource;
  readonly #state: State;
  /** The oldest messages, without their bodies. */
  #head: QueuedMessage[] = [];
  #unsaved = false;

  constructor(port: Port, records: Records, source: WebhookSource) {
    this.#port = port;
    this.#records = records;
    this.#source = source;
    this.#state = records.get<State>(stateKey) ?? { sequence: 0, undelivered: 0, abandoned: 0, lastDelivery: null };
  }

  get status(): Omit<State, "sequence"> {
    const { sequence: _, ...status } = this.#state;
    return status;
  }

  /** After this or `targetChanged`, the caller must call `pump` before it next awaits, since that stores the state. */
  push(group: string, body: string): void {
    const state = this.#state;
    if (this.#source.target().webhook === null) return;
    if (state.undelivered >= limits.webhooksWaitingMax) this.#remove(this.#loadHead()[0]!, { abandoned: true });
    const message: Message = { sequence: ++state.sequence, group, queuedAt: this.#port.now(), dueAt: 0, body };
    this.#records.add(prefix + sortable(message.sequence), message);
    state.undelivered++;
    this.#unsaved = true;
  }

  /** Queued messages go to the new URL at once, or are abandoned if there is none. */
  targetChanged(): void {
    const state = this.#state;
    for (const queued of this.#loadHead()) queued.dueAt = 0;
    if (this.#source.target().webhook !== null || state.undelivered === 0) return;
    this.#records.deleteRange(under(prefix));
    this.#logAbandoned(state.undelivered, "The alert no longer has a webhook.");
    Object.assign(state, { abandoned: state.abandoned + state.undelivered, undelivered: 0 });
    this.#head = [];
    this.#unsaved = true;
  }

  /** Starts the attempts that are due, and returns when to look again. */
  pump(): number {
    const now = this.#port.now();
    const groups = new Set<string>();
    const firsts = this.#loadHead().filter(({ group }) => groups.size < groups.add(group).size);
    const room = sizes.fanOut - firsts.filter(({ sending }) => sending).length;
    const due = firsts.filter(({ sending, dueAt }) => !sending && dueAt <= now);
    for (const queued of due.sort((left, right) => left.dueAt - right.dueAt).slice(0, room))
      this.#port.background(this.#send(queued));
    if (this.#unsaved) this.#records.put(stateKey, this.#state);
    this.#unsaved = false;
    return Math.min(...firsts.map(({ sending, dueAt }) => (sending || dueAt <= now ? now + followUpMs : dueAt)));
  }

  #loadHead(): QueuedMessage[] {
    const head = this.#head;
    const limit = Math.min(headMax, this.#state.undelivered) - head.length;
    if (limit <= 0) return head;
    for (const key of this.#records.keys(onwards(prefix, (head.at(-1)?.sequence ?? 0) + 1), { limit })) {
      const { body: _, ...message } = this.#records.get<Message>(key)!;
      head.push({ ...message, sending: false });
    }
    return head;
  }

  async #send(queued: QueuedMessage): Promise<void> {
    const port = this.#port;
    const { webhook, secret } = this.#source.target();
    const key = prefix + sortable(queued.sequence);
    const message = this.#records.get<Message>(key)!;
    const { body } = message;
    const id = `msg_${incarnationOf(port.name)}_${queued.sequence}`;
    const headers = {
      "content-type": "application/json",
      "user-agent": "bridgenet",
      ...signatureHeaders(secret, id, port.now(), body),
    };
    queued.sending = true;
    const posted = await port.post({ url: webhook!, headers, body, deadlineMs: limits.webhookTimeoutMs });
    queued.sending = false;

    const now = port.now();
    const status = "status" in posted ? posted.status : null;
    const ok = status !== null && status >= 200 && status < 300;
    const error = "error" in posted ? posted.error : ok ? null : describeStatus(posted.status);
    this.#state.lastDelivery = { id, time: formatTime(now), ok, status, error };
    this.#unsaved = true;
    const ageMs = now - queued.queuedAt;
    if (ok || ageMs > limits.webhookRetryMs) this.#remove(queued, { abandoned: !ok });
    else if (this.#head.includes(queued)) {
      queued.dueAt = now + Math.min(pauseMs.most, Math.max(pauseMs.first, ageMs / 2)) * (1 - port.random() / 4);
      this.#records.put(key, { ...message, dueAt: queued.dueAt });
    }
    this.#source.runDue();
  }

  #remove(queued: QueuedMessage, { abandoned }: { abandoned: boolean }): void {
    if (!this.#head.includes(queued)) return;
    this.#head = this.#head.filter((other) => other !== queued);
    this.#records.delete(prefix + sortable(queued.sequence));
    this.#state.undelivered--;
    if (!abandoned) return;
    this.#state.abandoned++;
    this.#logAbandoned(1, this.#state.lastDelivery?.error ?? "Too many were waiting.");
  }

  #logAbandoned(count: number, reason: string): void {
    this.#port.log({ event: "webhook_abandoned", alert: this.#source.target().name, count, reason });
  }
}

function describeStatus(status: number): string {
  return status >= 300 && status < 400
    ? "The receiver redirected, and redirects are not followed."
    : `The receiver answered ${status}.`;
}
