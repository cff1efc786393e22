import { type TakenCut, takeCut } from "../../../cluster/archive/cut.ts";
import { recognise } from "../../../cluster/archive/recognise.ts";
import { refreshDirectory } from "../../../cluster/directory/editor.ts";
import { failureOf } from "../../../cluster/errors.ts";
import { Batch } from "../../../core/batch/batch.ts";
import type { Marks } from "../../../core/dedupe/marks.ts";
import type { Cut, SettlingRound } from "../../../core/protocol/data/archive.ts";
import type { UnsureBatch } from "../../../core/protocol/messages/archive.ts";
import { Finding } from "../../../core/protocol/messages/archive.ts";
import { unreachable } from "../../../core/protocol/messages/reply.ts";
import { cellName } from "../../../core/protocol/names.ts";
import { never } from "../../../core/protocol/time.ts";
import { cellOf } from "../../../core/tree/tree.ts";
import type { Port } from "../../../runtime/port.ts";
import type { ArchiveStore } from "./archive-store.ts";
import type { Files } from "./files.ts";
import type { ArchiveHost } from "./host.ts";
import type { Job } from "./lane.ts";
import { plansToSearch } from "./settling-plans.ts";

const roundKey = "round";
const heldKey = "held";

/** By leaf, the id of an unsure batch. It stands for that batch and all earlier ones. */
export type BatchIds = Record<number, number>;

/** The batches that have been looked at, and have rows that must wait for the leaves in `awaiting`. */
interface Held {
  awaiting: number[];
  through: BatchIds;
}

/**
 * Decides which unsure readings are new. One round settles as many of one leaf's batches as fit in a message. A deposed
 * leaf that cannot be asked holds up only the readings that its marks cover.
 */
export class Settling implements Job {
  readonly name = "settling";
  readonly #port: Port;
  readonly #store: ArchiveStore;
  readonly #host: ArchiveHost;
  readonly #files: Files;
  /** What callers are waiting for, which the ledger may not know of yet. They ask again if this is lost. */
  readonly #wanted: BatchIds = {};
  /** What is known to be settled. The ledger learns of that only with the leaf's next parcel. */
  readonly #settled: BatchIds = {};
  #held: Held;
  #lastLeaf = 0;

  constructor(port: Port, store: ArchiveStore, host: ArchiveHost, files: Files) {
    this.#port = port;
    this.#store = store;
    this.#host = host;
    this.#files = files;
    this.#held = store.get<Held>(heldKey) ?? { awaiting: [], through: {} };
  }

  want(ids: BatchIds): void {
    for (const [leaf, last] of this.#unsettled(ids)) this.#wanted[leaf] = Math.max(this.#wanted[leaf] ?? last, last);
  }

  hasSettled(ids: BatchIds): boolean {
    return this.#unsettled(ids).length === 0;
  }

  dueAt(): number {
    return this.#waiting().length > 0 ? 0 : never;
  }

  async step(): Promise<boolean> {
    const waiting = this.#waiting();
    if (waiting.length === 0) return false;
    const [leaf, last] = waiting.find(([leaf]) => leaf > this.#lastLeaf) ?? waiting[0]!;
    this.#lastLeaf = leaf;
    // The batches are chosen before the cut is taken, so it has every reading that was accepted before them.
    const { round, cut, unsure, away, fenced } = await this.beginRound();
    if (!this.#isWhole(away, fenced)) return false;
    // This comes before the plans, since a range that is indexed after them would otherwise be in neither.
    const holders = this.#holdersAmong(fenced);
    const cell = cellOf(this.#host.directory.tree, leaf);
    if (cell?.deposed) return true;
    if (!cell || !unsure[leaf]) return this.#noteSettled(leaf, last);
    const { incarnation, version: directoryVersion } = this.#host.directory;
    const name = cellName(incarnation, cell);
    const after = this.#heldThrough(leaf);
    const read = await this.#port.call("cell", name, "readUnsure", { directoryVersion, after, last });
    if (!read.ok) return false;
    const batches = await this.#findings(read.batches, cut, [...holders.values()]);
    if (batches.length > 0) {
      const reply = await this.#port.call("cell", name, "settle", { directoryVersion, round, batches });
      if (!reply.ok || !reply.settled) return false;
    }
    const through = batches.at(-1)?.id ?? last;
    const holds = after > 0 || batches.some(({ known }) => known.includes(Finding.held));
    return holds ? this.#noteHeld(leaf, through, after, [...holders.keys()]) : this.#noteSettled(leaf, through);
  }

  /** Takes a cut, after which no leaf that is in it acts on an earlier round. Throws a `Failure`. */
  async beginRound(): Promise<TakenCut & { round: SettlingRound }> {
    const round = this.#newRound();
    await this.#learnOfEveryLeaf();
    return { round, ...(await takeCut(this.#port, this.#host.directory, round)) };
  }

  /** A leaf that is not in the cut may hold the same reading. Marks can rule that out only once it is fenced. */
  #isWhole(away: number[], fenced: number[]): boolean {
    return away.length === fenced.length;
  }

  /**
   * For each of these leaves that has counted readings which are in no file, a test of whether it may have a reading.
   */
  #holdersAmong(leaves: number[]): Map<number, Marks["covers"]> {
    return new Map(
      leaves.flatMap((leaf) => {
        const holds = this.#host.marks.holderAfter(leaf, this.#files.ranges.indexed(leaf));
        return holds ? [[leaf, holds]] : [];
      }),
    );
  }

  async #findings(batches: UnsureBatch[], cut: Cut, holders: Marks["covers"][]) {
    const known = batches.length > 0 ? await this.#recognise(batches, cut) : [];
    return batches.map(({ id, key, bytes }, index) => {
      const batch = new Batch(bytes);
      const isHeld = (row: number) => holders.some((holds) => holds(batch, row, key));
      return {
        id,
        known: known[index]!.map((found, row) =>
          found ? Finding.duplicate : isHeld(row) ? Finding.held : Finding.new,
        ),
      };
    });
  }

  /** A hold ends when one of the leaves that it waits for has archived its log, or is gone. */
  #heldThrough(leaf: number): number {
    const { awaiting, through } = this.#held;
    const waits = (other: number) => this.#host.marks.spanAfter(other, this.#files.ranges.indexed(other)) !== null;
    return through[leaf] !== undefined && awaiting.every(waits) ? through[leaf] : 0;
  }

  /**
   * The round looked only at the batches that follow `after`, so it counts only if the hold on the others still stands.
   */
  #noteHeld(leaf: number, through: number, after: number, holders: number[]): true {
    if (this.#heldThrough(leaf) !== after) return true;
    const standing = Object.entries(this.#held.through).filter(
      ([other]) => this.#heldThrough(+other) > 0 && !this.#files.ranges.hasRetired(+other),
    );
    const awaiting = [...new Set([...(standing.length > 0 ? this.#held.awaiting : []), ...holders])];
    this.#held = { awaiting, through: { ...Object.fromEntries(standing), [leaf]: through } };
    this.#store.put(heldKey, this.#held);
    return true;
  }

  /** The count is stored before it is used, so that no round is used twice. */
  #newRound(): SettlingRound {
    const count = (this.#store.get<number>(roundKey) ?? 0) + 1;
    this.#store.put(roundKey, count);
    return [this.#host.directory.succession.term, count];
  }

  /** A leaf that this copy of the directory lacks may have accepted the same reading. */
  async #learnOfEveryLeaf(): Promise<void> {
    if (!(await refreshDirectory(this.#port, this.#host))) throw failureOf(unreachable);
  }

  async #recognise(batches: UnsureBatch[], cut: Cut): Promise<Uint8Array[]> {
    const bytes = batches.map((batch) => batch.bytes);
    let known: Uint8Array[] | undefined;
    for (const plan of plansToSearch(this.#files, cut, bytes)) {
      const found = await recognise(this.#port, this.#host.directory, plan, bytes);
      known = known?.map((rows, index) => rows.map((flag, row) => flag | found[index]![row]!)) ?? found;
    }
    return known!;
  }

  #noteSettled(leaf: number, last: number): true {
    this.#settled[leaf] = Math.max(this.#settled[leaf] ?? last, last);
    for (const ids of [this.#settled, this.#wanted])
      for (const other of Object.keys(ids).map(Number)) if (this.#files.ranges.hasRetired(other)) delete ids[other];
    return true;
  }

  /** In the order of the leaves' ids. A deposed leaf passes its unsure readings on, and settles none. */
  #waiting(): [leaf: number, last: number][] {
    const ids = { ...this.#wanted };
    for (const [leaf, { last }] of Object.entries(this.#host.unsure)) ids[+leaf] = Math.max(ids[+leaf] ?? last, last);
    const { tree } = this.#host.directory;
    return this.#unsettled(ids).filter(
      ([leaf, last]) => !cellOf(tree, leaf)?.deposed && last > this.#heldThrough(leaf),
    );
  }

  /** A leaf retires only once it has nothing unsure. */
  #unsettled(ids: BatchIds): [leaf: number, last: number][] {
    return Object.entries(ids)
      .map(([leaf, last]): [number, number] => [Number(leaf), last])
      .filter(([leaf, last]) => last > (this.#settled[leaf] ?? -1) && !this.#files.ranges.hasRetired(leaf));
  }
}
