import { type Directory, watchersOf } from "../../core/protocol/directory.ts";
import type { Published } from "../../core/protocol/result.ts";
import type { Tuning } from "../../core/protocol/settings.ts";
import type { Query } from "../../core/windows/query-set.ts";
import { Pump, type PumpWork } from "../kit/pump.ts";
import type { Records } from "../kit/records.ts";
import type { Port } from "../port.ts";
import { type Announcement, GatewayCourier, OperatorCourier } from "./couriers.ts";
import { Outbox } from "./outbox.ts";

interface Owner {
  readonly directory: Directory;
  readonly tuning: Tuning;
}

/** Sends results on their way, with a courier for each destination so that one that is down holds up no other. */
export class Dispatch {
  /** Numbers the durable messages. The owner stores it in the same commit as they are. */
  sequence: number;
  readonly #port: Port;
  readonly #records: Records;
  readonly #owner: Owner;
  readonly #operators = new Map<string, OperatorCourier>();
  readonly #gateways = new Map<string, GatewayCourier>();
  readonly #pumps = new Map<PumpWork, Pump>();

  constructor(port: Port, records: Records, owner: Owner, sequence: number) {
    this.#port = port;
    this.#records = records;
    this.#owner = owner;
    this.sequence = sequence;
    for (const name of Outbox.owed(records, "operator")) this.#operator(name);
    for (const name of Outbox.owed(records, "gateway")) this.#gateway(name);
  }

  watched(query: Query): boolean {
    return this.#watchers(query).length > 0;
  }

  /** History leaves out windows with no readings. */
  closed(query: Query, result: Published, { empty }: { empty: boolean }): void {
    if (query.operator && !empty) {
      const queued = { sequence: ++this.sequence, queuedAt: result.madeAt, item: result };
      this.#operator(query.operator).outbox.push(queued);
    }
    // Even from those that are not watching now: an open result may still be on its way to one that will be again.
    this.sequence++;
    for (const gateway of this.#gateways.values()) gateway.withdraw(query.id, result.start);
    this.#announce(query, { type: "closed", topic: query.id, json: result.json });
  }

  open(query: Query, result: Published): void {
    for (const gateway of this.#watchers(query)) gateway.offer({ topic: query.id, ...result });
  }

  gap(query: Query, reason: string): void {
    this.#announce(query, { type: "gap", topic: query.id, reason });
  }

  /** Starts whatever is due, and returns when to look again. */
  pump(): number {
    let checkAt = Number.POSITIVE_INFINITY;
    for (const pump of this.#pumps.values()) {
      this.#port.background(pump.run());
      checkAt = Math.min(checkAt, pump.checkAt(this.#owner.tuning.epochMs));
    }
    return checkAt;
  }

  /** True once the operators have every result made so far. */
  async drain(): Promise<boolean> {
    for (const courier of this.#operators.values()) {
      if (!(await this.#pumps.get(courier)!.runUntil(() => courier.outbox.empty))) return false;
    }
    return true;
  }

  #announce(query: Query, item: Announcement): void {
    for (const { outbox } of this.#watchers(query)) {
      outbox.push({ sequence: ++this.sequence, queuedAt: this.#port.now(), item });
    }
  }

  #watchers(query: Query): GatewayCourier[] {
    return watchersOf(this.#owner.directory, query.id).map((name) => this.#gateway(name));
  }

  #operator(name: string): OperatorCourier {
    const retentionMs = () => this.#owner.tuning.retentionMs;
    return this.#courier(
      this.#operators,
      name,
      () => new OperatorCourier(this.#port, this.#records, name, retentionMs),
    );
  }

  #gateway(name: string): GatewayCourier {
    const sequence = () => this.sequence;
    return this.#courier(this.#gateways, name, () => new GatewayCourier(this.#port, this.#records, name, sequence));
  }

  #courier<Courier extends PumpWork>(couriers: Map<string, Courier>, name: string, make: () => Courier): Courier {
    let courier = couriers.get(name);
    if (!courier) {
      courier = make();
      couriers.set(name, courier);
      this.#pumps.set(courier, new Pump(this.#port, courier));
    }
    return courier;
  }
}
