import { refreshDirectory, submitEdit } from "../../../cluster/directory/editor.ts";
import { ignoreFailure } from "../../../cluster/errors.ts";
import { askRendezvous } from "../../../cluster/failure-detection/failover-client.ts";
import type { TransferSender } from "../../../cluster/transfers/sender.ts";
import { bytesOfRows, rowsWhere, wholeBatch } from "../../../core/archive/rows.ts";
import type { Counts } from "../../../core/protocol/data/parcel.ts";
import { addCounts, noCounts } from "../../../core/protocol/data/parcel.ts";
import type { Transfer } from "../../../core/protocol/data/transfer.ts";
import { sizes } from "../../../core/protocol/limits.ts";
import { Verdict } from "../../../core/protocol/messages/messages.ts";
import { earliestMs, never } from "../../../core/protocol/time.ts";
import { cellOf, isAway } from "../../../core/tree/tree.ts";
import type { Port } from "../../../runtime/port.ts";
import type { PumpWork } from "../../../runtime/pump.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { isUnarchived } from "../dedupe/time-bounds.ts";
import type { HandoverSender } from "../handover/sender.ts";
import type { LeafStore } from "../log/leaf-store.ts";
import type { LogEntry } from "../log/log.ts";
import type { Shipper } from "../shipping/shipper.ts";
import { announceDropped } from "../sources/announce-dropped.ts";
import { SourceCounts } from "../sources/source-counts.ts";
import type { SucceedingLeaf } from "./takeover.ts";

const stateKey = "rejoin";
/** The source id from which records have yet to be passed on, or null once all have been. */
const unsentKey = "homecoming/unsent";
/** How much of the log is turned into transfers at a time. */
const perStep = { entries: 1024, bytes: sizes.batchBytes };

interface State {
  /** The last sequence that the rendezvous has applied, or ever will. */
  fence: number;
  /** The log from the fence to this sequence has been passed on. */
  passed: number;
}

export interface RejoinParts {
  store: LeafStore;
  sender: HandoverSender;
  shipper: Shipper;
  transfers: TransferSender;
  /** Delivers all that has been posted. False if a call failed. */
  flush(): Promise<boolean>;
}

/**
 * Brings back a leaf that a failover has deposed. Its log up to the fence is counted, and it archives that as any leaf
 * does. Everything after may have been resent to its successor, so it goes to the slots' owners as unsure readings. So
 * do the readings that were unsure here, and last the source records.
 */
export class Rejoin implements PumpWork {
  readonly #port: Port;
  readonly #records: Records;
  readonly #leaf: SucceedingLeaf;
  readonly #parts: RejoinParts;
  #state: State | undefined;

  constructor(port: Port, records: Records, leaf: SucceedingLeaf, parts: RejoinParts) {
    this.#port = port;
    this.#records = records;
    this.#leaf = leaf;
    this.#parts = parts;
    this.#state = records.get<State>(stateKey);
    // The stored shipping state may be older than the fence.
    if (this.#state) parts.shipper.endAt(this.#state.fence);
  }

  /** Undefined until a deposed leaf has learnt it. */
  get fence(): number | undefined {
    return this.#state?.fence;
  }

  dueAt(): number {
    const cell = cellOf(this.#leaf.directory.tree, this.#leaf.id);
    return cell && isAway(cell) ? 0 : never;
  }

  /** Takes one step. What a step posts is stored in the same commit as the progress that it makes. */
  async send(): Promise<boolean> {
    const { store, sender, transfers, flush } = this.#parts;
    // A handover that committed has taken some source records with it.
    await sender.finish();
    if (sender.busy) return false;
    if (!this.#state) return this.#learnFence();
    if (!(await flush())) return false;
    const next = this.#pastFence(this.#state) ?? this.#unsure() ?? this.#sources();
    if (next) {
      transfers.post(next);
      return true;
    }
    if (!(await announceDropped(this.#port, this.#leaf, store.sources.pages))) return false;
    return submitEdit(this.#port, this.#leaf, { type: "rejoin", cell: this.#leaf.id });
  }

  async #learnFence(): Promise<boolean> {
    const { id, directory } = this.#leaf;
    const { store, shipper, transfers } = this.#parts;
    const request = { directoryVersion: directory.version, leaf: id };
    const reply = await askRendezvous(this.#port, directory, "stableThrough", request).catch(ignoreFailure);
    if (!(await refreshDirectory(this.#port, this.#leaf)) || !reply) return false;
    const fence = reply.through;
    this.#leaf.logGap(
      "A leaf that had failed over is back, and may have taken readings for which it knew of no subscriber.",
    );
    store.checkpoint(this.#port.now());
    // The parcel that ended inside an entry has counted all of it in the stream's totals.
    const counted = store.log.splitAt(fence);
    if (counted) transfers.post([{ counts: negated(counted) }]);
    shipper.endAt(fence);
    this.#save({ fence, passed: fence });
    return true;
  }

  #pastFence(state: State): Transfer[] | undefined {
    const { log, sources } = this.#parts.store;
    if (state.passed >= log.last) return undefined;
    const transfers: Transfer[] = [];
    const [counts, changes] = [noCounts(), new SourceCounts()];
    let [passed, entries, bytes] = [state.passed, 0, 0];
    for (const entry of log.after(passed)) {
      const { batch, region, key, verdicts } = entry;
      const rows = this.#doubtfulRows(entry);
      addCounts(counts, entry.counts);
      // Settling will count these rows anew.
      for (const row of rows) {
        const verdict = verdicts[row] === Verdict.accepted ? "accepted" : "duplicate";
        counts[verdict]--;
        changes.of(batch!.source(row), region)[verdict]--;
      }
      if (rows.length > 0)
        transfers.push({ readings: { region, key, forwarded: true, batch: bytesOfRows({ batch: batch!, rows }) } });
      passed = entry.through;
      bytes += batch?.bytes.length ?? 0;
      if (bytes >= perStep.bytes || ++entries === perStep.entries) break;
    }
    sources.append(changes.records);
    this.#save({ ...state, passed });
    return [...transfers, { counts }];
  }

  /** The accepted rows, and the duplicates whose first copies may have been deleted without this leaf hearing of it. */
  #doubtfulRows({ batch, verdicts }: LogEntry): Uint16Array {
    if (!batch) return new Uint16Array(0);
    const { deletedBefore = earliestMs } = this.#leaf.directory;
    const mayBeDeleted = (row: number) =>
      verdicts[row] === Verdict.duplicate &&
      batch.stamped[row] === 0 &&
      batch.times[row]! < deletedBefore &&
      !isUnarchived(this.#leaf.directory, batch.times[row]!);
    return rowsWhere(wholeBatch(batch).rows, (row) => verdicts[row] === Verdict.accepted || mayBeDeleted(row));
  }

  #unsure(): Transfer[] | undefined {
    const { unsure } = this.#parts.store;
    if (!unsure.summary) return undefined;
    const taken = unsure.read(0, unsure.summary.last).map(({ id }) => unsure.take(id));
    unsure.summariseAgain();
    return taken.map(({ batch, ...origin }) => ({ readings: { ...origin, batch: batch.bytes } }));
  }

  #sources(): Transfer[] | undefined {
    const unsent = this.#records.get<string | null>(unsentKey);
    const [page] = this.#parts.store.sources.allPages(unsent === undefined ? "" : unsent, () => true);
    if (!page) return undefined;
    this.#records.put(unsentKey, page.next);
    return page.records.length > 0 ? [{ sources: page.records }] : [];
  }

  #save(state: State): void {
    this.#records.put(stateKey, state);
    this.#state = state;
  }
}

function negated({ accepted, duplicate, late, rejected }: Counts): Counts {
  return { accepted: -accepted, duplicate: -duplicate, late: -late, rejected: -rejected };
}
