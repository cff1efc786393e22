import { type DirectoryHolder, refreshDirectory } from "../../../cluster/directory/editor.ts";
import { append } from "../../../core/lists.ts";
import type { SourceRecord } from "../../../core/protocol/data/sources.ts";
import { sizes } from "../../../core/protocol/limits.ts";
import { Verdict } from "../../../core/protocol/messages/messages.ts";
import { cellName, idOf } from "../../../core/protocol/names.ts";
import { ownerOf } from "../../../core/tree/slots.ts";
import { cellOf } from "../../../core/tree/tree.ts";
import { readingsBySlot } from "../../../ingest/source-index.ts";
import { fanOut, randomId } from "../../../runtime/calls.ts";
import { OneAtATime } from "../../../runtime/one-at-a-time.ts";
import { type Port, promptDeadlineMs } from "../../../runtime/port.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { Forwarder } from "../forwarding/forwarder.ts";
import type { HandoverSender } from "../handover/sender.ts";
import type { LeafStore } from "../log/leaf-store.ts";
import type { LogEntry } from "../log/log.ts";
import type { Shipper } from "../shipping/shipper.ts";
import { DuplicateCorrections } from "../sources/duplicate-corrections.ts";
import { successorKey } from "./standby.ts";

/** Resent requests were accepted just before the failure, so only the start of the unshipped log is compared. */
const comparedBytesMax = sizes.messageBytes;
const resendMs = 6000;
/** Storage keys call a rejoin a "homecoming". */
const stageKey = "homecoming";
/** The source id from which records have yet to be transferred, or null once all have been. */
const unsentKey = "homecoming/unsent";
/** The ids of the latest calls that transferred another leaf's source records to this one. */
const inheritedKey = "homecoming/inherited";
const inheritedMax = 64;

/** "struck": the resent readings are marked as duplicates. "over": the source records are transferred too. */
type Stage = "struck" | "over";

interface RejoiningLeaf extends DirectoryHolder {
  reportNow(): void;
}

interface Parts {
  store: LeafStore;
  sender: HandoverSender;
  shipper: Shipper;
  forwarder: Forwarder;
}

/**
 * Brings back a leaf that was deposed by a failover, before it ships its log. Requests whose replies were lost have
 * been resent to its successors, so it marks the readings that they also have as duplicates. Each call is tried once: a
 * reading that is missed here counts twice, in a window that is flagged for that.
 */
export class Rejoin {
  readonly #port: Port;
  readonly #records: Records;
  readonly #leaf: RejoiningLeaf;
  readonly #parts: Parts;
  #stage: Stage | undefined;
  readonly #working = new OneAtATime();

  /** On a leaf that has just taken over, this also raises its floors, and logs a gap for subscribers. */
  constructor(port: Port, records: Records, leaf: RejoiningLeaf, parts: Parts) {
    this.#port = port;
    this.#records = records;
    this.#leaf = leaf;
    this.#parts = parts;
    this.#stage = records.get<Stage>(stageKey);
    if (records.get(successorKey) === undefined) return;
    records.delete(successorKey);
    this.#distrustThePast();
    this.#logGap("A leaf has failed over, and readings that it held will come late, or twice.");
  }

  /** True while the leaf is deposed and has yet to mark its duplicates. */
  get holdsShipping(): boolean {
    return this.#deposed !== undefined && this.#stage === undefined;
  }

  /** Whether some reading up to this sequence may yet be marked as a duplicate. */
  mayMark(sequence: number): boolean {
    return this.holdsShipping && sequence > this.#parts.shipper.state.stable;
  }

  /** Also true for a leaf that was never deposed. */
  get finished(): boolean {
    return this.#deposed === undefined || this.#stage === "over";
  }

  tick(): void {
    if (this.finished) return;
    this.#working.start(this.#port, async () => {
      await this.#work();
      this.#port.wakeBy(this.#port.now() + this.#leaf.tuning.shipMs);
    });
  }

  /** Records a transfer of source records. False for a repeat, which must be dropped since the counts add up. */
  isNewTransfer(callId: string): boolean {
    const known = this.#records.get<string[]>(inheritedKey) ?? [];
    if (known.includes(callId)) return false;
    this.#records.put(inheritedKey, [...known, callId].slice(-inheritedMax));
    return true;
  }

  get #deposed() {
    return cellOf(this.#leaf.directory.tree, idOf(this.#port.name))?.deposed;
  }

  async #work(): Promise<void> {
    const { sender, store } = this.#parts;
    await sender.finish();
    if (!this.holdsShipping && this.#awaitsSettling) return;
    if (!(await this.#canBegin()) || sender.busy) return;
    if (this.holdsShipping) {
      const applied = await this.#mayBeAppliedThrough();
      if (applied === undefined) return;
      await this.#markResent(Math.max(applied, sender.copiedThrough));
      this.#enter("struck");
      this.#logGap(
        "A leaf that had failed over is back, and may have taken readings for which it knew of no subscriber.",
      );
      store.checkpoint(this.#port.now());
      this.#leaf.reportNow();
    }
    if (this.#awaitsSettling) return;
    await this.#transferSources();
    this.#enter("over");
  }

  /** Settling corrects the source records, so they stay here until it is done. */
  get #awaitsSettling(): boolean {
    return this.#parts.store.unsure.summary !== null;
  }

  /** A successor has none of the old leaf's identities or source records, so it has older resends settled. */
  #distrustThePast(): void {
    const failedAt = Math.max(...this.#leaf.directory.tree.failovers.map(({ time }) => time));
    const time = Math.floor(failedAt - this.#port.tunables.identityMs);
    this.#parts.store.horizon.raise({ forgottenBefore: time, floor: time });
  }

  /** What the panes count must stay accepted in the log, or the archive would lack it. Undefined if it is not known. */
  #mayBeAppliedThrough(): Promise<number | undefined> {
    return this.#parts.shipper.askLedger();
  }

  #enter(stage: Stage): void {
    this.#records.put(stageKey, stage);
    this.#stage = stage;
  }

  #logGap(reason: string): void {
    const { forwarder, store } = this.#parts;
    if (forwarder.watched) forwarder.note(store.appendGap(reason, this.#port.now()));
  }

  /** Waits until routers have had time to resend, and checks that this leaf can reach the directory. */
  async #canBegin(): Promise<boolean> {
    const waitMs = Math.min(resendMs, (this.#deposed?.time ?? 0) + resendMs - this.#port.now());
    if (waitMs > 0) await this.#port.sleep(waitMs);
    return refreshDirectory(this.#port, this.#leaf);
  }

  /** `after` must not be before the last sequence that a handover copied, or the copy would look like a resend. */
  async #markResent(after: number): Promise<void> {
    const { directory } = this.#leaf;
    const entries: LogEntry[] = [];
    let bytes = 0;
    for (const entry of this.#parts.store.log.after(after)) {
      if (entry.batch && entry.after >= after) entries.push(entry);
      bytes += entry.batch?.bytes.length ?? 0;
      if (bytes >= comparedBytesMax) break;
    }
    const slots = entries.flatMap(({ region, batch }) => [...readingsBySlot(region, batch, []).keys()]);
    const request = { directoryVersion: directory.version, batches: entries.map(({ batch }) => batch!.bytes) };
    const owners = new Set([...new Set(slots)].map((slot) => this.#ownerOf(slot)));
    const replies = await fanOut([...owners], (name) =>
      this.#port.call("cell", name, "recognise", request, 2 * promptDeadlineMs),
    );
    const { log, sources } = this.#parts.store;
    const corrections = new DuplicateCorrections();
    for (const [index, entry] of entries.entries()) {
      const resent = (row: number) => replies.some((reply) => reply.ok && reply.known[index]![row] === 1);
      const verdicts = entry.verdicts.map((verdict, row) => {
        if (verdict !== Verdict.accepted || !resent(row)) return verdict;
        corrections.add(entry.batch!.source(row), entry.region);
        return Verdict.duplicate;
      });
      log.markDuplicates(entry, verdicts);
    }
    sources.append(corrections.records);
  }

  /** Sends the source records to their slots' new owners. A page is marked sent first, so no restart repeats it. */
  async #transferSources(): Promise<void> {
    const { sources } = this.#parts.store;
    const unsent = this.#records.get<string | null>(unsentKey);
    for (const { records, next } of sources.allPages(unsent === undefined ? "" : unsent, () => true)) {
      const { version: directoryVersion } = this.#leaf.directory;
      this.#records.put(unsentKey, next);
      const shares = new Map<string, SourceRecord[]>();
      for (const record of records) append(shares, this.#ownerOf(record.slot), record);
      await fanOut([...shares], ([name, theirs]) => {
        const request = { callId: randomId(this.#port), directoryVersion, sources: theirs };
        return this.#port.call("cell", name, "inherit", request, 2 * promptDeadlineMs);
      });
    }
  }

  #ownerOf(slot: number): string {
    const { tree, incarnation } = this.#leaf.directory;
    return cellName(incarnation, cellOf(tree, ownerOf(tree.owners, slot))!);
  }
}
