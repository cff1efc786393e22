import type { DirectoryHolder } from "../../../cluster/directory/editor.ts";
import { askOperator } from "../../../cluster/operators/locator.ts";
import { charactersIn, type PublishedResult } from "../../../core/protocol/data/result.ts";
import type { RecordRequest } from "../../../core/protocol/messages/operators.ts";
import { hostIn, incarnationOf } from "../../../core/protocol/names.ts";
import { never } from "../../../core/protocol/time.ts";
import type { Consumer } from "../../../runtime/outbox/consumers.ts";
import { Outbox, takeUnlogged } from "../../../runtime/outbox/outbox.ts";
import type { Port } from "../../../runtime/port.ts";
import type { Records } from "../../../runtime/storage/records.ts";

/** A query's progress, with the closed result that made it, if any. */
interface OperatorUpdate {
  result?: PublishedResult;
  progress: NonNullable<RecordRequest["progress"]>;
}

type SenderContext = Pick<DirectoryHolder, "directory" | "tuning"> & { readonly stableSequence: number };

/** Sends a query's results to its operator. A closed result is retried for as long as history would have kept it. */
export class OperatorSender implements Consumer {
  readonly #outbox: Outbox<OperatorUpdate>;
  /** Open results by window start. They are sent only when the outbox is empty, so none overtakes a closed result. */
  readonly #open = new Map<number, PublishedResult>();
  readonly #port: Port;
  readonly #name: string;
  readonly #context: SenderContext;

  constructor(port: Port, records: Records, name: string, context: SenderContext) {
    this.#outbox = new Outbox(port, records, "operator", name);
    this.#port = port;
    this.#name = name;
    this.#context = context;
  }

  /** This consumer has the outbox to itself, so its position is wherever the outbox starts. */
  get through(): number {
    return this.#outbox.first - 1;
  }

  push(sequence: number, update: OperatorUpdate): void {
    this.#outbox.push(sequence, update);
    if (update.result) this.#open.delete(update.result.start);
  }

  offer(result: PublishedResult): void {
    this.#open.set(result.start, result);
  }

  dueAt(): number {
    return this.through < this.#context.stableSequence || (this.#outbox.empty && this.#open.size > 0) ? 0 : never;
  }

  async send(deadlineMs: number): Promise<boolean> {
    const port = this.#port;
    const sizeOf = ({ result }: OperatorUpdate) => (result ? charactersIn([result]) : 0);
    const queued = this.#outbox.peek(sizeOf, 0, this.#context.stableSequence);
    const last = queued.at(-1);
    const results = this.#outbox.empty ? takeUnlogged(this.#open) : queued.flatMap(({ item }) => item.result ?? []);
    if (!last && results.length === 0) return false;
    const name = this.#context.directory.feeds[incarnationOf(this.#name)]?.operator ?? this.#name;
    const request = {
      from: hostIn(port.name)!,
      results,
      progress: last?.item.progress ?? null,
      sequence: last?.sequence,
    };
    const reply = await askOperator(port, name, "record", request, { deadlineMs });
    const settled = reply.ok || reply.code === "gone";
    if (!settled) this.#outbox.expire(port.now() - this.#context.tuning.retentionMs);
    else if (last) this.#outbox.dropThrough(last.sequence);
    return settled;
  }
}
