import { randomUUID } from "node:crypto";
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BloomFilter } from "../../core/batch/bloom-filter.ts";
import { RepeatCounter } from "../../core/batch/repeat-counter.ts";
import { CommandError, reasonOf } from "../errors.ts";

/** A table of this many hashes takes 24 MiB. On disk it leaves a filter of 2 MiB in memory. */
const defaultTableHashes = 2 ** 20;

/**
 * Counts the hashes of more readings than memory holds. A full table goes to a temporary file, which is read only for
 * a hash that its span of time and its Bloom filter cannot rule out.
 */
export class SpillingCounter {
  readonly #tableHashes: number;
  readonly #spillsMax: number;
  /** Newest first. A hash that comes again carries its count into the newest table. */
  readonly #spills: Spill[] = [];
  #table = newTable();
  #held = nothingHeld();

  /** Past `spillsMax` tables on disk, the oldest is forgotten. */
  constructor({ tableHashes = defaultTableHashes, spillsMax = Number.POSITIVE_INFINITY } = {}) {
    this.#tableHashes = tableHashes;
    this.#spillsMax = spillsMax;
  }

  /** Counts the hash at `words[at]`, and returns how often it had come before. Equal hashes must have equal times. */
  count(words: Int32Array, at: number, timeMs: number): number {
    if (this.#held.hashes === this.#tableHashes) this.#spill();
    const before = this.#table.count(words, at);
    if (before > 0) return before;
    const held = this.#held;
    held.hashes++;
    held.firstMs = Math.min(held.firstMs, timeMs);
    held.lastMs = Math.max(held.lastMs, timeMs);
    if (held.hashes < this.#tableHashes) this.#table.reserve(1);
    for (const spill of this.#spills) {
      const spilled = spill.countOf(words[at]!, words[at + 1]!, timeMs);
      if (spilled > 0) return this.#table.count(words, at, spilled);
    }
    return 0;
  }

  /** Forgets everything, and frees the files. */
  clear(): void {
    for (const spill of this.#spills.splice(0)) spill.close();
    this.#startTable();
  }

  #spill(): void {
    this.#spills.unshift(new Spill(this.#table.triples, this.#held));
    if (this.#spills.length > this.#spillsMax) this.#spills.pop()!.close();
    this.#startTable();
  }

  #startTable(): void {
    this.#table = newTable();
    this.#held = nothingHeld();
  }
}

/** The table always has room reserved for one more hash, until it is full. */
function newTable(): RepeatCounter {
  const table = new RepeatCounter();
  table.reserve(1);
  return table;
}

const nothingHeld = () => ({ hashes: 0, firstMs: Number.POSITIVE_INFINITY, lastMs: Number.NEGATIVE_INFINITY });
type Held = ReturnType<typeof nothingHeld>;

/** A `RepeatCounter`'s table in a file. The file is unlinked at once, so it is freed however the process ends. */
class Spill {
  readonly #file: number;
  readonly #slotMask: number;
  readonly #held: Held;
  readonly #filter: BloomFilter;
  readonly #triple = new Int32Array(3);

  constructor(triples: Int32Array, held: Held) {
    this.#slotMask = triples.length / 3 - 1;
    this.#held = held;
    this.#filter = new BloomFilter(held.hashes);
    for (let at = 0; at < triples.length; at += 3) {
      if (triples[at + 2] !== 0) this.#filter.add(triples[at]!, triples[at + 1]!);
    }
    try {
      const path = join(tmpdir(), `bridgenet-repeats-${randomUUID()}`);
      this.#file = openSync(path, "wx+", 0o600);
      unlinkSync(path);
      writeFileSync(this.#file, triples);
    } catch (error) {
      throw new CommandError(`Cannot write a temporary file in ${tmpdir()}: ${reasonOf(error)}. Set TMPDIR.`);
    }
  }

  countOf(first: number, second: number, timeMs: number): number {
    if (timeMs < this.#held.firstMs || timeMs > this.#held.lastMs || !this.#filter.mayHold(first, second)) return 0;
    const triple = this.#triple;
    for (let slot = first & this.#slotMask; ; slot = (slot + 1) & this.#slotMask) {
      readSync(this.#file, triple, 0, triple.byteLength, slot * triple.byteLength);
      if (triple[2] === 0 || (triple[0] === first && triple[1] === second)) return triple[2]!;
    }
  }

  close(): void {
    closeSync(this.#file);
  }
}
