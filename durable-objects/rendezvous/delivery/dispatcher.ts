import type { DirectoryHolder } from "../../../cluster/directory/editor.ts";
import { ResultPublisher } from "../../../cluster/multicast/result-publisher.ts";
import { weights } from "../../../core/adaptation/migration.ts";
import type { Query } from "../../../core/folds/query-set.ts";
import type { PublishedResult } from "../../../core/protocol/data/result.ts";
import type { Item } from "../../../core/protocol/messages/delivery.ts";
import type { Progress } from "../../../core/protocol/messages/operators.ts";
import { Demand, type Directory } from "../../../core/protocol/metadata/directory.ts";
import { tuningOf } from "../../../core/protocol/metadata/settings.ts";
import { incarnationOf } from "../../../core/protocol/names.ts";
import type { Host } from "../../../core/protocol/regions.ts";
import { never } from "../../../core/protocol/time.ts";
import { Consumers } from "../../../runtime/outbox/consumers.ts";
import { Outbox } from "../../../runtime/outbox/outbox.ts";
import type { Port } from "../../../runtime/port.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { OperatorSender } from "./operator-sender.ts";

/** In sequence numbers. Two full messages keep the operator busy. */
const backlogMax = 2000;

export interface DispatchContext extends Omit<DirectoryHolder, "adopt"> {
  /** No result with a later sequence may be sent. */
  readonly stableSequence: number;
}

/** Queues the rendezvous's results for gateways and operators. A destination that is down holds up no other. */
export class Dispatcher {
  /** Numbers the queued messages. The owner stores it in the same commit as the messages. */
  sequence: number;
  readonly #port: Port;
  readonly #records: Records;
  readonly #context: DispatchContext;
  /** The directory that the window engine is working under, which says who watches the results. */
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

  /** Which of a query's results are wanted: only closed ones with readings, empty ones too, or open ones as well. */
  demand(query: Query): Demand {
    return this.#watched(query) ? Demand.open : (this.#operatorDemand(query) ?? Demand.results);
  }

  wantsPresence({ id }: Query): boolean {
    return this.#engineDirectory().feeds[id]?.presence === true;
  }

  sendClosed(query: Query, result: PublishedResult, progress: Progress): void {
    const sequence = ++this.sequence;
    if (!result.empty || result.emptied || (this.#operatorDemand(query) ?? Demand.results) >= Demand.empty)
      this.#queueUpdate(query, progress, result);
    this.#publisher.withdraw(query.id, result.start);
    if (this.#watched(query)) this.#publisher.push(sequence, { type: "closed", topic: query.id, json: result.json });
  }

  /** Sends a result to the query's operator, but not to gateways. */
  sendToOperator(query: Query, result: PublishedResult, progress: Progress): void {
    this.sequence++;
    this.#queueUpdate(query, progress, result);
  }

  /** Tells the query's operator how far the query has come, if other operators read it or its rebuilds have moved. */
  sendProgress(query: Query, progress: Progress, rebuildsMoved = false): void {
    if (query.operator === null || (this.#operatorDemand(query) === null && !rebuildsMoved)) return;
    this.sequence++;
    this.#queueUpdate(query, progress);
  }

  /** Whether the query's operator is so far behind that results which can wait should. */
  isBacklogged({ operator }: Query): boolean {
    return (this.#operators.get(operator ?? "")?.through ?? never) < this.sequence - backlogMax;
  }

  sendOpen(query: Query, result: PublishedResult): void {
    if (this.#watched(query)) this.#publisher.offer(query.id, result);
    if (this.#operatorDemand(query) === Demand.open) this.#senderTo(query.operator!).offer(result);
  }

  sendGap(query: Query, reason: string): void {
    if (this.#watched(query)) this.#publisher.push(++this.sequence, { type: "gap", topic: query.id, reason });
  }

  subscriberCame(): Promise<void> {
    return this.#publisher.subscriberCame();
  }

  recordOutflow(to: Host, items: Item[]): void {
    this.#context.placer.outflow.add(this.#port.now(), to, weights.call * items.length);
  }

  /** Starts whatever is due, and returns when to look again. */
  pump(): number {
    const consumers = [this.#publisher.lanes, this.#operators];
    for (const each of consumers) each.start(() => this.#port.wakeBy(this.pump()));
    return Math.min(...consumers.map(({ resumeAt }) => resumeAt));
  }

  /** Sends the operators, or one query's, every stable result, and waits for that. False if a send failed. */
  async drain(queryId?: string): Promise<boolean> {
    const { stable } = this;
    for (const name of [...this.#operators.keys].filter(
      (name) => (queryId ?? incarnationOf(name)) === incarnationOf(name),
    ))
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
