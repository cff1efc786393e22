import type { Directory } from "../../core/protocol/directory.ts";
import type { Published } from "../../core/protocol/result.ts";
import type { Query } from "../../core/windows/query-set.ts";
import { Pump } from "../kit/pump.ts";
import type { Records } from "../kit/records.ts";
import type { DirectoryHolder } from "../kit/tree-editor.ts";
import type { Port } from "../port.ts";
import { Announcements } from "./announcements.ts";
import { OperatorCourier } from "./courier.ts";
import { Outbox } from "./outbox.ts";

export interface Seat extends Omit<DirectoryHolder, "adopt"> {
  /** No result with a later sequence may leave. */
  readonly stableSequence: number;
}

/** Sends results on their way, to gateways and to operators, so that a destination that is down holds up no other. */
export class Dispatch {
  /** Numbers the durable messages. The owner stores it in the same commit as they are. */
  sequence: number;
  readonly #port: Port;
  readonly #records: Records;
  readonly #owner: Seat;
  /** The directory that results are being made under, which says who watches them. */
  readonly #basis: () => Directory;
  readonly #announcements: Announcements;
  readonly #operators = new Map<string, { outbox: Outbox<Published>; pump: Pump }>();

  constructor(port: Port, records: Records, owner: Seat, basis: () => Directory, sequence: number) {
    this.#port = port;
    this.#records = records;
    this.#owner = owner;
    this.#basis = basis;
    this.sequence = sequence;
    this.#announcements = new Announcements(port, records, this);
    for (const name of Outbox.owed(records, "operator")) this.#operator(name);
  }

  get directory(): Directory {
    return this.#owner.directory;
  }

  get placer() {
    return this.#owner.placer;
  }

  get stable(): number {
    return this.#owner.stableSequence;
  }

  get retentionMs(): number {
    return this.#owner.tuning.retentionMs;
  }

  watched({ id }: Query): boolean {
    return this.#basis().watches.some(({ topic }) => topic === id);
  }

  /** History leaves out windows with no readings. */
  closed(query: Query, result: Published, { empty }: { empty: boolean }): void {
    const sequence = ++this.sequence;
    if (query.operator && !empty)
      this.#operator(query.operator).outbox.push({ sequence, queuedAt: result.madeAt, item: result });
    this.#announcements.withdraw(query.id, result.start);
    if (this.watched(query)) this.#announcements.push(sequence, { type: "closed", topic: query.id, json: result.json });
  }

  open(query: Query, result: Published): void {
    if (this.watched(query)) this.#announcements.offer(query.id, result);
  }

  gap(query: Query, reason: string): void {
    if (this.watched(query)) this.#announcements.push(++this.sequence, { type: "gap", topic: query.id, reason });
  }

  /** Starts whatever is due, and returns when to look again. */
  pump(): number {
    const { epochMs } = this.#owner.tuning;
    const { lanes } = this.#announcements;
    lanes.run();
    let checkAt = lanes.checkAt(epochMs);
    for (const { pump } of this.#operators.values()) {
      this.#port.background(pump.run());
      checkAt = Math.min(checkAt, pump.checkAt(epochMs));
    }
    return checkAt;
  }

  /** True once the operators have every result made so far. Those must be stable. */
  async drain(): Promise<boolean> {
    const { stable } = this;
    for (const { outbox, pump } of this.#operators.values()) {
      if (!(await pump.runUntil(() => (outbox.first ?? Number.POSITIVE_INFINITY) > stable))) return false;
    }
    return true;
  }

  #operator(name: string) {
    if (!this.#operators.has(name)) {
      const courier = new OperatorCourier(this.#port, this.#records, name, this);
      this.#operators.set(name, { outbox: courier.outbox, pump: new Pump(this.#port, courier) });
    }
    return this.#operators.get(name)!;
  }
}
