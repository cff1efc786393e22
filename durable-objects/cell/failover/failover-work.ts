import { TransferSender } from "../../../cluster/transfers/sender.ts";
import { never } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import { Pump } from "../../../runtime/pump.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { RejoinParts } from "./rejoin.ts";
import { Rejoin } from "./rejoin.ts";
import type { SucceedingLeaf } from "./takeover.ts";
import { Takeover } from "./takeover.ts";
import type { ReceivingLeaf } from "./transfer-receiver.ts";
import { TransferReceiver } from "./transfer-receiver.ts";

type Parts = Omit<RejoinParts, "transfers" | "flush">;

/** A leaf's background work on either side of a failover, and the transfers that it sends and takes. */
export class FailoverWork {
  readonly receiver: TransferReceiver;
  readonly transfers: TransferSender;
  readonly #port: Port;
  readonly #leaf: SucceedingLeaf;
  readonly #rejoin: Rejoin;
  readonly #pumps: Pump[];

  /** Must be made before the leaf takes a reading. */
  constructor(port: Port, records: Records, leaf: SucceedingLeaf & ReceivingLeaf, parts: Parts) {
    const transfers = new TransferSender(port, records, leaf, leaf.id);
    const transferPump = new Pump(port, transfers);
    const flush = () => transferPump.runUntil(() => transfers.idle);
    const takeover = new Takeover(port, records, leaf, parts.store.marks);
    this.#port = port;
    this.#leaf = leaf;
    this.transfers = transfers;
    this.receiver = new TransferReceiver(records, leaf, parts.store);
    this.#rejoin = new Rejoin(port, records, leaf, { ...parts, transfers, flush });
    this.#pumps = [new Pump(port, takeover), new Pump(port, this.#rejoin), transferPump];
    if (parts.store.marks.awaited) this.run();
  }

  /** Undefined until a deposed leaf has learnt it. */
  get fence(): number | undefined {
    return this.#rejoin.fence;
  }

  /** Whether the leaf has been deposed, and has yet to pass on what it holds. */
  get rejoining(): boolean {
    return this.#rejoin.dueAt() < never;
  }

  /** Starts whatever is due. */
  run(): void {
    const port = this.#port;
    // What has been done may let the leaf ship, split or retire.
    const wake = () => port.wakeBy(port.now() + this.#leaf.tuning.shipMs);
    for (const pump of this.#pumps) if (pump.ready) port.background(pump.run().then(wake));
  }

  hurry(): void {
    for (const pump of this.#pumps) pump.hurry();
  }

  checkAt(epochMs: number): number {
    return Math.min(...this.#pumps.map((pump) => pump.checkAt(epochMs)));
  }
}
