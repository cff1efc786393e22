import { resolveBody, triggerBody } from "../../../../core/notify/formats.ts";
import { limits } from "../../../../core/protocol/limits.ts";
import { incarnationOf } from "../../../../core/protocol/names.ts";
import { never } from "../../../../core/protocol/time.ts";
import { under } from "../../../../runtime/storage/keys.ts";
import type { Delivery, Entry, Item } from "./change-log.ts";
import { followUpMs, messageId, retryPauseMs } from "./endpoint.ts";
import { GroupQueue } from "./group-queue.ts";

/** Keeps one PagerDuty incident for each firing group, and resolves those that are open once it has been closed. */
export class IncidentQueue extends GroupQueue {
  /** The incident that last failed to resolve. The next attempt is for the one after it. */
  #failed = "";

  /** Has the alert's incarnation and the receiver's id, so that a late resolve cannot end a successor's incident. */
  dedupKeyOf(name: string): string {
    return `bridgenet/${incarnationOf(this.host.port.name)}/${this.endpoint.receiver.id}/${name}`;
  }

  /** An incident that is open needs no reminder, nor the trigger that brings a new receiver up to date. */
  override wants({ key, change, to }: Item): boolean {
    return !change.repeat && !(to && this.#isOpen(key));
  }

  /** For a queue that was closed at `closedAt`. Returns when to call again, or `never` once no incident is left. */
  resolveOpen(closedAt: number): number {
    const { port, records } = this.host;
    const all = under(this.#prefix);
    const key = records.first({ ...all, from: `${this.#prefix}${this.#failed}!` }) ?? records.first(all);
    if (key === undefined) return never;
    if (port.now() - closedAt > limits.webhookRetryMs) {
      this.forgetOpen();
      return never;
    }
    const dueAt = Math.max(this.endpoint.freeAt(1), this.state.restUntil);
    if (dueAt > port.now()) return dueAt;
    port.background(this.#resolve(key.slice(this.#prefix.length)));
    return port.now() + followUpMs;
  }

  forgetOpen(): void {
    const { records } = this.host;
    const count = records.keys(under(this.#prefix)).length;
    records.deleteRange(under(this.#prefix));
    if (count > 0) this.host.noteAbandoned(count, "PagerDuty's incidents could not be resolved.");
  }

  /** An incident counts as open from before its trigger is sent, since one that gets no answer may still arrive. */
  protected override bodyOf({ key, change }: Entry): string {
    const { receiver, template } = this.endpoint;
    if (change.state === "resolved") return resolveBody(receiver, this.dedupKeyOf(key));
    const incident = change.past ? `${key}/${change.since}` : key;
    if (!this.#isOpen(incident) && !(change.past && this.#isFull)) {
      this.host.records.add(this.#prefix + incident, 0);
      this.state.incidents++;
    }
    return triggerBody(receiver, this.dedupKeyOf(incident), change, template);
  }

  /** An incident whose resolve is given up is still open, so closing the queue tries again. */
  protected override finish(entry: Entry, delivery: Delivery): void {
    super.finish(entry, delivery);
    if (entry.change.state !== "resolved" || !this.#isOpen(entry.key)) return;
    if (delivery.state !== "delivered" && !this.#isFull) return;
    this.host.records.delete(this.#prefix + entry.key);
    this.state.incidents--;
  }

  #isOpen(incident: string): boolean {
    return this.host.records.get(this.#prefix + incident) !== undefined;
  }

  /** From then on, only the incidents of firing groups are remembered. */
  get #isFull(): boolean {
    return this.state.incidents >= limits.alertGroupsMax;
  }

  get #prefix(): string {
    return `incidents/${this.endpoint.receiver.id}/`;
  }

  async #resolve(incident: string): Promise<void> {
    const [{ port, records }, state] = [this.host, this.state];
    const body = resolveBody(this.endpoint.receiver, this.dedupKeyOf(incident));
    const { attempt, refused } = await this.endpoint.post(messageId(port, incident), body);
    if (refused) this.host.noteAbandoned(1, attempt.error!);
    if (attempt.ok || refused) {
      records.delete(this.#prefix + incident);
      state.failures = 0;
    } else {
      this.#failed = incident;
      this.countFailure();
      state.restUntil = port.now() + retryPauseMs(port, port.now() - state.failingSince);
    }
    this.host.runDue();
  }
}
