import type { DirectoryHolder } from "../../../cluster/directory/editor.ts";
import { ResultPublisher } from "../../../cluster/multicast/result-publisher.ts";
import { weights } from "../../../core/adaptation/migration.ts";
import type { Query } from "../../../core/folds/query-set.ts";
import type { PublishedResult } from "../../../core/protocol/data/result.ts";
import type { Item } from "../../../core/protocol/messages/delivery.ts";
import type { Progress } from "../../../core/protocol/messages/operators.ts";
import { Demand, type Directory } from "../../../core/protocol/metadata/directory.ts";
import { tuningOf } from "../../../core/protocol/metadata/settings.ts";
import type { Host } from "../../../core/protocol/regions.ts";
import { Consumers } from "../../../runtime/outbox/consumers.ts";
import { Outbox } from "../../../runtime/outbox/outbox.ts";
import type { Port } from "../../../runtime/port.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { OperatorSender } from "./operator-sender.ts";

export interface DispatchContext extends Omit<DirectoryHolder, "adopt"> {
  /** No result with a later sequence may leave. */
  readonly stableSequence: number;
}

/** Sends results on their way, to gateways and to operators, so that a destination that is down holds up no other. */
export class Dispatcher {
  /** Numbers the durable messages. The owner stores it in the same commit as they are. */
  sequence: number;
  readonly #port: Port;
  readonly #records: Records;
  readonly #context: DispatchContext;
  /** The directory that results are being made under, which says who watches them. */
  readonly #engineDirectory: () => Directory;
  readonly #publisher: ResultPublisher;
  readonly #operators: Consumers<string, OperatorSender>;

  constructor(
    port: Port,
    records: Records,
    context: DispatchContext,
    engineDirectory: () => Directory,
    sequence: number,
  ) {
    this.#port = port;
    this.#records = records;
    this.#context = context;
    this.#engineDirectory = engineDirectory;
    this.sequence = sequence;
    this.#publisher = new ResultPublisher(port, records, this);
    this.#operators = new Consumers(port);
    for (const name of Outbox.pendingNames(records, "operator")) this.#senderTo(name);
  }

  get watches() {
    return this.#context.directory.watches;
  }

  get space() {
    return this.#context.placer.space;
  }

  get stable(): number {
    return this.#context.stableSequence;
  }

  /** What is made of a query beyond its closed results with readings. */
  demand(query: Query): Demand {
    return this.#watched(query) ? Demand.open : (this.#operatorDemand(query) ?? Demand.results);
  }

  sendClosed(query: Query, result: PublishedResult, progress: Progress): void {
    const sequence = ++this.sequence;
    if (!result.empty || (this.#operatorDemand(query) ?? Demand.results) >= Demand.empty)
      this.#queueUpdate(query, progress, result);
    this.#publisher.withdraw(query.id, result.start);
    if (this.#watched(query)) this.#publisher.push(sequence, { type: "closed", topic: query.id, json: result.json });
  }

  /** A result for the query's operator alone. */
  sendToOperator(query: Query, result: PublishedResult, progress: Progress): void {
    this.sequence++;
    this.#queueUpdate(query, progress, result);
  }

  /** Tells an operator that others read how far its query has come. */
  sendProgress(query: Query, progress: Progress): void {
    if (this.#operatorDemand(query) === null) return;
    this.sequence++;
    this.#queueUpdate(query, progress);
  }

  sendOpen(query: Query, result: PublishedResult): void {
    if (this.#watched(query)) this.#publisher.offer(query.id, result);
    if (this.#operatorDemand(query) === Demand.open) this.#senderTo(query.operator!).offer(result);
  }

  sendGap(query: Query, reason: string): void {
    if (this.#watched(query)) this.#publisher.push(++this.sequence, { type: "gap", topic: query.id, reason });
  }

  sent(to: Host, items: Item[]): void {
    this.#context.placer.outflow.add(this.#port.now(), to, weights.call * items.length);
  }

  /** Starts whatever is due, and returns when to look again. */
  pump(): number {
    const { epochMs } = this.#context.tuning;
    const { lanes } = this.#publisher;
    lanes.run();
    for (const pump of this.#operators.pumps) this.#port.background(pump.run());
    return Math.min(lanes.checkAt(epochMs), this.#operators.checkAt(epochMs));
  }

  /** True once the operators have every result made so far. Those must be stable. */
  async drain(): Promise<boolean> {
    const { stable } = this;
    for (const name of this.#operators.keys)
      if (!(await this.#operators.flush(name, ({ through }) => through >= stable))) return false;
    return true;
  }

  #watched({ id }: Query): boolean {
    return this.#engineDirectory().watches.some(({ topic }) => topic === id);
  }

  #operatorDemand({ id }: Query): Demand | null {
    return this.#engineDirectory().feeds[id]?.demand ?? null;
  }

  #queueUpdate({ operator, version }: Query, progress: Progress, result?: PublishedResult): void {
    if (operator === null) return;
    this.#senderTo(operator).push(this.sequence, {
      progress: { ...progress, version, clock: tuningOf(this.#engineDirectory().settings).clock },
      ...(result && { result }),
    });
  }

  #senderTo(name: string): OperatorSender {
    const known = this.#operators.get(name);
    return known ?? this.#operators.add(name, new OperatorSender(this.#port, this.#records, name, this.#context));
  }
}
