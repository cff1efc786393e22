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

/** Sends results on their way, to gateways and to operators, so that a destination that is down holds up no other. */
export class Dispatch {
  /** Numbers the durable messages. The owner stores it in the same commit as they are. */
  sequence: number;
  readonly #port: Port;
  readonly #records: Records;
  readonly #owner: DirectoryHolder;
  readonly #announcements: Announcements;
  readonly #operators = new Map<string, { outbox: Outbox<Published>; pump: Pump }>();

  constructor(port: Port, records: Records, owner: DirectoryHolder, sequence: number) {
    this.#port = port;
    this.#records = records;
    this.#owner = owner;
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

  watched({ id }: Query): boolean {
    return this.directory.watches.some(({ topic }) => topic === id);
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

  /** True once the operators have every result made so far. */
  async drain(): Promise<boolean> {
    for (const { outbox, pump } of this.#operators.values()) {
      if (!(await pump.runUntil(() => outbox.empty))) return false;
    }
    return true;
  }

  #operator(name: string) {
    if (!this.#operators.has(name)) {
      const courier = new OperatorCourier(this.#port, this.#records, name, () => this.#owner.tuning.retentionMs);
      this.#operators.set(name, { outbox: courier.outbox, pump: new Pump(this.#port, courier) });
    }
    return this.#operators.get(name)!;
  }
}
