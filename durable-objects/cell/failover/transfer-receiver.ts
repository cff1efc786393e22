import type { DirectoryHolder } from "../../../cluster/directory/editor.ts";
import { slotsIn } from "../../../cluster/transfers/slots.ts";
import type { SourceRecord } from "../../../core/protocol/data/sources.ts";
import type { TransferIds } from "../../../core/protocol/data/transfer.ts";
import type { RequestOf } from "../../../core/protocol/messages/messages.ts";
import { hasForgotten } from "../../../core/tree/cell-failover.ts";
import { ownsAny } from "../../../core/tree/slots.ts";
import { cellOf, rootId } from "../../../core/tree/tree.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { LeafStore } from "../log/leaf-store.ts";
import type { LogEntry } from "../log/log.ts";

const receiptsKey = "received";

/** By sender, its last call and the answer. */
type Receipts = Record<number, { id: number; taken: boolean }>;

export interface ReceivingLeaf extends DirectoryHolder {
  /** Whether it owns the slot, and no handover has frozen that. */
  serves(slot: number): boolean;
  /** Called with each entry that a transfer logs. */
  logged(entry: LogEntry): void;
}

/** The receiving side of a `TransferSender`. */
export class TransferReceiver {
  readonly #records: Records;
  readonly #leaf: ReceivingLeaf;
  readonly #store: LeafStore;

  constructor(records: Records, leaf: ReceivingLeaf, store: LeafStore) {
    this.#records = records;
    this.#leaf = leaf;
    this.#store = store;
  }

  /** For the tree to keep when this leaf retires. A leaf with no slots takes no more, so by then they are final. */
  get taken(): TransferIds {
    const taken = Object.entries(this.#receipts).filter(([, receipt]) => receipt.taken);
    return Object.fromEntries(taken.map(([sender, { id }]) => [sender, id]));
  }

  /** Returns whether the call is taken. Never awaits, so its receipt commits with what it carries. */
  receive({ from, id, transfers }: RequestOf<"cell", "transfer">, now: number): boolean {
    const { tree } = this.#leaf.directory;
    const isListed = (sender: number) => sender === rootId || cellOf(tree, sender) !== undefined;
    if (!isListed(from)) return false;
    const receipts = this.#receipts;
    if (this.#isRepeat(receipts[from]?.id ?? 0, id)) return receipts[from]!.taken;
    const taken =
      ownsAny(tree.owners, this.#leaf.id) && transfers.flatMap(slotsIn).every((slot) => this.#leaf.serves(slot));
    const kept = Object.entries(receipts).filter(([sender]) => isListed(Number(sender)));
    this.#records.put(receiptsKey, { ...Object.fromEntries(kept), [from]: { id, taken } });
    if (!taken) return false;
    this.#store.sources.append(
      this.#notForgotten(
        transfers.flatMap(({ sources = [] }) => sources),
        from,
      ),
    );
    for (const entry of this.#store.adopt(transfers, now)) this.#leaf.logged(entry);
    return true;
  }

  #isRepeat(lastId: number, id: number): boolean {
    return id <= lastId;
  }

  #notForgotten(records: SourceRecord[], from: number): SourceRecord[] {
    const deposed = cellOf(this.#leaf.directory.tree, from)?.deposed;
    return records.filter(({ id }) => !hasForgotten(deposed, id));
  }

  get #receipts(): Receipts {
    return this.#records.get<Receipts>(receiptsKey) ?? {};
  }
}
