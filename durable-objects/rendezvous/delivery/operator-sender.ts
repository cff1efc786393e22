import { askOperator } from "../../../cluster/operators/locator.ts";
import type { PublishedResult } from "../../../core/protocol/data/result.ts";
import { sizes } from "../../../core/protocol/limits.ts";
import type { RecordRequest } from "../../../core/protocol/messages/operators.ts";
import type { Directory } from "../../../core/protocol/metadata/directory.ts";
import { hostIn, incarnationOf } from "../../../core/protocol/names.ts";
import { never } from "../../../core/protocol/time.ts";
import { Outbox } from "../../../runtime/outbox/outbox.ts";
import type { Port } from "../../../runtime/port.ts";
import type { PumpWork } from "../../../runtime/pump.ts";
import type { Records } from "../../../runtime/storage/records.ts";

/** How far a query has come, perhaps by closing a window. */
export interface OperatorUpdate {
  result?: PublishedResult;
  progress: NonNullable<RecordRequest["progress"]>;
}

interface SenderContext {
  readonly directory: Directory;
  readonly retentionMs: number;
  readonly stable: number;
}

/** Takes a query's results to its operator, and gives a closed one up only when history would have dropped it too. */
export class OperatorSender implements PumpWork {
  readonly outbox: Outbox<OperatorUpdate>;
  /** By start. They are not stored, and are offered only once. */
  readonly open = new Map<number, PublishedResult>();
  readonly #port: Port;
  readonly #name: string;
  readonly #context: SenderContext;

  constructor(port: Port, records: Records, name: string, context: SenderContext) {
    this.outbox = new Outbox(records, "operator", name);
    this.#port = port;
    this.#name = name;
    this.#context = context;
  }

  dueAt(): number {
    const owed = (this.outbox.first ?? never) <= this.#context.stable;
    return owed || (this.outbox.empty && this.open.size > 0) ? 0 : never;
  }

  async send(deadlineMs: number): Promise<boolean> {
    const port = this.#port;
    const queued = this.outbox.peek(({ result }) => result?.json.length ?? 0, 0, this.#context.stable);
    const last = queued.at(-1);
    const results = last ? queued.flatMap(({ item }) => item.result ?? []) : this.#takeOpen();
    if (!last && results.length === 0) return false;
    const name = this.#context.directory.feeds[incarnationOf(this.#name)]?.operator ?? this.#name;
    const request = { from: hostIn(port.name)!, results, progress: last?.item.progress ?? null };
    const reply = await askOperator(port, name, "record", request, deadlineMs);
    const settled = reply.ok || reply.code === "gone";
    if (!settled) Array.from(this.outbox.expire(port.now() - this.#context.retentionMs));
    else if (last) this.outbox.dropThrough(last.sequence);
    return settled;
  }

  #takeOpen(): PublishedResult[] {
    const results: PublishedResult[] = [];
    let characters = 0;
    for (const [start, result] of this.outbox.empty ? this.open : []) {
      if (characters > sizes.messageBytes) break;
      characters += result.json.length;
      results.push(result);
      this.open.delete(start);
    }
    return results;
  }
}
