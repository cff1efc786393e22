import { type TakenCut, takeCut } from "../../../cluster/archive/cut.ts";
import { recognise } from "../../../cluster/archive/recognise.ts";
import { refreshDirectory } from "../../../cluster/directory/editor.ts";
import { failureOf } from "../../../cluster/errors.ts";
import type { Cut, SettlingRound } from "../../../core/protocol/data/archive.ts";
import type { UnsureBatch } from "../../../core/protocol/messages/archive.ts";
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

/** By leaf, the id of an unsure batch. It stands for that batch and all earlier ones. */
export type BatchIds = Record<number, number>;

/** Decides which unsure readings are new. One round settles as many of one leaf's batches as fit in a message. */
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
  #lastLeaf = 0;

  constructor(port: Port, store: ArchiveStore, host: ArchiveHost, files: Files) {
    this.#port = port;
    this.#store = store;
    this.#host = host;
    this.#files = files;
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
    const [leaf, last] = waiting.find(([leaf]) => leaf > this.#lastLeaf) ?? waiting[0]!;
    this.#lastLeaf = leaf;
    // The batches are chosen before the cut is taken, so it has every reading that was accepted before them.
    const { round, cut, unsure, away } = await this.beginRound();
    if (!this.#isWhole(away)) return false;
    const cell = cellOf(this.#host.directory.tree, leaf);
    if (!cell || !unsure[leaf]) return this.#noteSettled(leaf, last);

    const { incarnation, version: directoryVersion } = this.#host.directory;
    const name = cellName(incarnation, cell);
    const read = await this.#port.call("cell", name, "readUnsure", { directoryVersion, last });
    if (!read.ok) return false;
    if (read.batches.length === 0) return this.#noteSettled(leaf, last);
    const known = await this.#recognise(read.batches, cut);
    const batches = read.batches.map(({ id }, index) => ({ id, known: known[index]! }));
    const reply = await this.#port.call("cell", name, "settle", { directoryVersion, round, batches });
    return reply.ok && reply.settled && this.#noteSettled(leaf, batches.at(-1)!.id);
  }

  /** Takes a cut, after which no leaf that is in it acts on an earlier round. Throws a `Failure`. */
  async beginRound(): Promise<TakenCut & { round: SettlingRound }> {
    const round = this.#newRound();
    await this.#learnOfEveryLeaf();
    return { round, ...(await takeCut(this.#port, this.#host.directory, round)) };
  }

  /** A leaf that is not in the cut may hold the same reading. */
  #isWhole(away: number[]): boolean {
    return away.length === 0;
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

  /** In the order of the leaves' ids. */
  #waiting(): [leaf: number, last: number][] {
    const ids = { ...this.#wanted };
    for (const [leaf, { last }] of Object.entries(this.#host.unsure)) ids[+leaf] = Math.max(ids[+leaf] ?? last, last);
    return this.#unsettled(ids);
  }

  /** A leaf retires only once it has nothing unsure. */
  #unsettled(ids: BatchIds): [leaf: number, last: number][] {
    return Object.entries(ids)
      .map(([leaf, last]): [number, number] => [Number(leaf), last])
      .filter(([leaf, last]) => last > (this.#settled[leaf] ?? -1) && !this.#files.ranges.hasRetired(leaf));
  }
}
