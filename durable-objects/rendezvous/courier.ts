import type { Directory } from "../../core/protocol/directory.ts";
import { sizes } from "../../core/protocol/limits.ts";
import { hostIn, incarnationOf } from "../../core/protocol/names.ts";
import type { Recording } from "../../core/protocol/operators.ts";
import type { Published } from "../../core/protocol/result.ts";
import { never } from "../../core/protocol/time.ts";
import { askOperator } from "../kit/operators.ts";
import { Outbox } from "../kit/outbox.ts";
import type { PumpWork } from "../kit/pump.ts";
import type { Records } from "../kit/records.ts";
import type { Port } from "../port.ts";

/** How far a query has come, perhaps by closing a window. */
export interface Step {
  result?: Published;
  progress: NonNullable<Recording["progress"]>;
}

interface Owner {
  readonly directory: Directory;
  readonly retentionMs: number;
  readonly stable: number;
}

/** Takes a query's results to its operator, and gives a closed one up only when history would have dropped it too. */
export class OperatorCourier implements PumpWork {
  readonly outbox: Outbox<Step>;
  /** By start. They are not stored, and are offered only once. */
  readonly open = new Map<number, Published>();
  readonly #port: Port;
  readonly #name: string;
  readonly #owner: Owner;

  constructor(port: Port, records: Records, name: string, owner: Owner) {
    this.outbox = new Outbox(records, "operator", name);
    this.#port = port;
    this.#name = name;
    this.#owner = owner;
  }

  dueAt(): number {
    const owed = (this.outbox.first ?? never) <= this.#owner.stable;
    return owed || (this.outbox.empty && this.open.size > 0) ? 0 : never;
  }

  async send(deadlineMs: number): Promise<boolean> {
    const port = this.#port;
    const queued = this.outbox.peek(({ result }) => result?.json.length ?? 0, 0, this.#owner.stable);
    const last = queued.at(-1);
    const results = last ? queued.flatMap(({ item }) => item.result ?? []) : this.#takeOpen();
    if (!last && results.length === 0) return false;
    const name = this.#owner.directory.feeds[incarnationOf(this.#name)]?.operator ?? this.#name;
    const recording = { from: hostIn(port.name)!, results, progress: last?.item.progress ?? null };
    const reply = await askOperator(port, name, "record", recording, deadlineMs);
    const settled = reply.ok || reply.code === "gone";
    if (!settled) Array.from(this.outbox.expire(port.now() - this.#owner.retentionMs));
    else if (last) this.outbox.dropThrough(last.sequence);
    return settled;
  }

  #takeOpen(): Published[] {
    const results: Published[] = [];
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
