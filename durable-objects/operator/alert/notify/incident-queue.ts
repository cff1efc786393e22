import { resolveBody, triggerBody } from "../../../../core/notify/formats.ts";
import { limits } from "../../../../core/protocol/limits.ts";
import { incarnationOf } from "../../../../core/protocol/names.ts";
import { never } from "../../../../core/protocol/time.ts";
import { under } from "../../../../runtime/storage/keys.ts";
import type { Delivery, Entry } from "./change-log.ts";
import { followUpMs, messageId, retryPauseMs } from "./endpoint.ts";
import { GroupQueue } from "./group-queue.ts";

/** Keeps one PagerDuty incident for each firing group, and resolves those that are open once it has been closed. */
export class IncidentQueue extends GroupQueue {
  /** The group whose incident last failed to resolve. The next attempt is for the one after it. */
  #failed = "";

  /** Has the alert's incarnation and the receiver's id, so that a late resolve cannot end a successor's incident. */
  dedupKeyOf(name: string): string {
    return `bridgenet/${incarnationOf(this.host.port.name)}/${this.endpoint.receiver.id}/${name}`;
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
    if (!change.past) this.host.records.ensure(this.#prefix + key, 0);
    return triggerBody(receiver, this.dedupKeyOf(change.past ? `${key}/${change.since}` : key), change, template);
  }

  protected override finish(entry: Entry, delivery: Delivery): void {
    super.finish(entry, delivery);
    if (entry.change.state === "resolved") this.host.records.delete(this.#prefix + entry.key);
  }

  get #prefix(): string {
    return `incidents/${this.endpoint.receiver.id}/`;
  }

  async #resolve(group: string): Promise<void> {
    const [{ port, records }, state] = [this.host, this.state];
    const body = resolveBody(this.endpoint.receiver, this.dedupKeyOf(group));
    const { attempt, refused } = await this.endpoint.post(messageId(port, group), body);
    if (refused) this.host.noteAbandoned(1, attempt.error!);
    if (attempt.ok || refused) {
      records.delete(this.#prefix + group);
      state.failures = 0;
    } else {
      this.#failed = group;
      this.countFailure();
      state.restUntil = port.now() + retryPauseMs(port, port.now() - state.failingSince);
    }
    this.host.runDue();
  }
}
