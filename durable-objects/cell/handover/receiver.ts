import type { DirectoryHolder } from "../../../cluster/directory/editor.ts";
import type { LoadHistory } from "../../../cluster/scaling/load-history.ts";
import type { SourceRecord } from "../../../core/protocol/data/sources.ts";
import type { HandoverPiece, Sample } from "../../../core/protocol/messages/messages.ts";
import { done } from "../../../core/protocol/messages/reply.ts";
import { ownerOf } from "../../../core/tree/slots.ts";
import { cellOf } from "../../../core/tree/tree.ts";
import type { Port } from "../../../runtime/port.ts";
import { sortable, under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { LeafStore } from "../log/leaf-store.ts";
import { isSmallEnoughToMerge } from "../log/storage-limit.ts";
import type { HandoverSender } from "./sender.ts";

const awaitedKey = "taking/handover";
const pendingPrefix = "taking/piece/";

interface Parts {
  store: LeafStore;
  loadHistory: LoadHistory;
  sender: HandoverSender;
}

interface Pending {
  sources: SourceRecord[];
  samples: { time: number; entries: number[] }[];
}

/**
 * The receiving side of a handover. Identities, key receipts, floors and marks are stored at once, since an abort makes
 * none of them wrong. Source records and load samples add up, so they wait for the commit.
 */
export class HandoverReceiver {
  readonly #port: Port;
  readonly #records: Records;
  readonly #holder: DirectoryHolder;
  readonly #parts: Parts;
  #awaited: Pick<HandoverPiece, "handover" | "slot"> | undefined;

  constructor(port: Port, records: Records, holder: DirectoryHolder, parts: Parts) {
    this.#port = port;
    this.#records = records;
    this.#holder = holder;
    this.#parts = parts;
    this.#awaited = records.get(awaitedKey);
  }

  /** The caller must first adopt a directory that is at least as new as the handover. */
  take(piece: HandoverPiece) {
    const { handover, slot, index, sources = [], samples = [] } = piece;
    // A leaf whose own handover is unresolved could not tell its slots' records from these.
    if (!this.#listed(handover) || this.#parts.sender.busy) return { ...done, taken: false };
    if (!this.#awaited && !isSmallEnoughToMerge(this.#records.storedBytes)) return { ...done, taken: false };
    if (!this.#awaited) this.#records.put(awaitedKey, { handover, slot });
    this.#awaited = { handover, slot };
    this.#parts.store.absorb(piece, this.#port.now());
    if (sources.length + samples.length > 0) {
      const pending: Pending = {
        sources,
        samples: samples.map(({ time, entries }) => ({ time, entries: [...entries] })),
      };
      this.#records.put(pendingPrefix + sortable(index), pending);
    }
    return { ...done, taken: true };
  }

  /** Applies or discards the pending pieces once the handover ends. Call it first thing on each new directory. */
  reconcile(): void {
    if (!this.#awaited || this.#listed(this.#awaited.handover)) return;
    const {
      id,
      directory: { tree },
    } = this.#holder;
    if (ownerOf(tree.owners, this.#awaited.slot) === id || cellOf(tree, id)?.committed === this.#awaited.handover) {
      const added: Sample[] = [];
      for (const key of this.#records.keys(under(pendingPrefix))) {
        const { sources, samples } = this.#records.get<Pending>(key)!;
        this.#parts.store.sources.append(sources);
        added.push(...samples.map(({ time, entries }) => ({ time, entries: Float32Array.from(entries) })));
      }
      this.#parts.loadHistory.rebuild(this.#port.now(), () => true, added);
    }
    this.#records.deleteRange(under("taking/"));
    this.#awaited = undefined;
  }

  #listed(handover: number): boolean {
    return this.#holder.directory.tree.handovers.some(({ id }) => id === handover);
  }
}
