import { begunAt, fileName, keysFrom, streamPrefix } from "../../../core/archive/keys.ts";
import { incarnationOf } from "../../../core/protocol/names.ts";
import { floorTo, never } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import type { ArchiveStore } from "./archive-store.ts";
import type { Job } from "./lane.ts";
import type { LeafRanges } from "./leaf-ranges.ts";

const stateKey = "sweep";
/** Has a row for each file that has ever been indexed, until the sweep has passed it. */
const namePrefix = "name/";
/** Longer than an order to write, or the write itself, can be on its way. */
const inFlightMs = 60_000;
const owedMax = 8;

interface State {
  /** The index takes no file that was begun before this time. */
  refusedBefore: number;
  /** The bucket holds no stray file with a key up to this one. */
  sweptThrough: string;
  /** In rising order: the ends of the periods in which a stray file may have been begun. */
  owed: number[];
}

/** Deletes the files that were written but never reached the index. */
export class Sweep implements Job {
  readonly name = "sweep";
  readonly awaitsStability = true;
  readonly #port: Port;
  readonly #store: ArchiveStore;
  readonly #ranges: LeafRanges;
  readonly #state: State;

  constructor(port: Port, store: ArchiveStore, ranges: LeafRanges) {
    this.#port = port;
    this.#store = store;
    this.#ranges = ranges;
    this.#state = store.get<State>(stateKey) ?? { refusedBefore: 0, sweptThrough: "", owed: [] };
  }

  /** How long a file has to reach the index. */
  get #waitMs(): number {
    return Math.max(this.#port.tunables.graceMs, inFlightMs);
  }

  /** Call whenever files may have been written, or are about to be. */
  expectWrites(): void {
    const { owed } = this.#state;
    const periodMs = this.#waitMs / 2;
    const end = floorTo(this.#port.now() + inFlightMs, periodMs) + periodMs;
    if (end <= (owed.at(-1) ?? 0)) return;
    // A later sweep also covers the earlier periods.
    if (owed.length === owedMax) owed.pop();
    owed.push(end);
    this.#save();
  }

  /** Whether a file is too old for the index: the sweep may be deleting it. */
  refuses(key: string): boolean {
    return begunAt(key) < this.#state.refusedBefore;
  }

  /** Call in the commit that indexes a file. From then on only the trash deletes it. */
  spare(key: string): void {
    this.#store.put(namePrefix + fileName(key), 0);
  }

  dueAt(): number {
    return (this.#state.owed[0] ?? never) + this.#waitMs;
  }

  async step(): Promise<boolean> {
    const [{ bucket, name }, state] = [this.#port, this.#state];
    const incarnation = incarnationOf(name);
    const through = state.owed.findLast((end) => end + this.#waitMs <= this.#port.now());
    if (through === undefined) return true;
    if (!(await this.#closeIndexBefore(through))) return false;

    const page = await bucket.list(streamPrefix(incarnation), state.sweptThrough || undefined);
    if (!page.ok) return false;
    const end = keysFrom(incarnation, through);
    const keys = page.keys.filter((key) => key < end);
    const strays = keys.filter((key) => !this.#wasIndexed(key));
    if (strays.length > 0 && !(await bucket.delete(strays)).ok) return false;

    const finished = !page.more || keys.length < page.keys.length;
    state.sweptThrough = finished ? end : keys.at(-1)!;
    if (finished) state.owed = state.owed.filter((time) => time > through);
    this.#store.deleteRange({ from: namePrefix, to: `${namePrefix}${fileName(state.sweptThrough)}!` });
    this.#ranges.forgetRetired(this.#port.now(), this.#port.tunables.graceMs);
    this.#save();
    return true;
  }

  /** Once this is stable, neither this primary nor a successor can index a file that the sweep takes for a stray. */
  #closeIndexBefore(time: number): Promise<boolean> {
    if (time > this.#state.refusedBefore) {
      this.#state.refusedBefore = time;
      this.#save();
    }
    return this.#store.whenStable();
  }

  #wasIndexed(key: string): boolean {
    return this.#store.get(namePrefix + fileName(key)) !== undefined;
  }

  #save(): void {
    this.#store.put(stateKey, this.#state);
  }
}
