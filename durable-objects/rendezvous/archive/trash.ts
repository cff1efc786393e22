import { fileName } from "../../../core/archive/keys.ts";
import type { LogRange } from "../../../core/protocol/data/archive.ts";
import { floorTo, never } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import { before, numberEnding, sortable, under } from "../../../runtime/storage/keys.ts";
import type { ArchiveStore } from "./archive-store.ts";
import type { IndexedFile } from "./indexed-file.ts";
import type { Job } from "./lane.ts";
import type { LeafRanges } from "./leaf-ranges.ts";

const prefix = "trash/";
const filesPerStep = 500;

interface Discarded {
  key: string;
  range?: LogRange | undefined;
}

/** The files that have left the index. Each stays in the bucket for as long as a scan may hold a plan that lists it. */
export class Trash implements Job {
  readonly name = "trash";
  readonly awaitsStability = true;
  readonly #port: Port;
  readonly #store: ArchiveStore;
  readonly #ranges: LeafRanges;
  #dueAt: number | undefined;
  /** The store's count of writes when a file was last added. */
  #addedAt: number;

  constructor(port: Port, store: ArchiveStore, ranges: LeafRanges) {
    this.#port = port;
    this.#store = store;
    this.#ranges = ranges;
    this.#addedAt = store.written;
  }

  /** Call in the commit that takes the file out of the index. */
  add({ segment: { key }, range }: IndexedFile): void {
    this.#store.put(`${prefix}${sortable(this.#keptUntil())}/${fileName(key)}`, { key, range } satisfies Discarded);
    this.#addedAt = this.#store.written;
    this.#dueAt = undefined;
  }

  /** Rounded up, so that one step deletes many files. */
  #keptUntil(): number {
    const { graceMs } = this.#port.tunables;
    return Math.ceil(floorTo(this.#port.now(), graceMs / 2) + 1.5 * graceMs);
  }

  dueAt(): number {
    if (this.#dueAt === undefined) {
      const [first] = this.#store.keys(under(prefix), 1);
      this.#dueAt = first === undefined ? never : numberEnding(first.split("/")[1]!);
    }
    return this.#dueAt;
  }

  async step(): Promise<boolean> {
    const rows = this.#store.keys(before(prefix, this.#port.now() + 1), filesPerStep);
    // Once their removal is stable, no successor's index lists these files.
    if (!(await this.#store.whenStable(this.#addedAt))) return false;
    const files = rows.map((row) => this.#store.get<Discarded>(row)!);
    if (!(await this.#port.bucket.delete(files.map(({ key }) => key))).ok) return false;
    this.#ranges.drop(files.flatMap(({ range }) => range ?? []));
    this.#store.deleteRange({ from: prefix, to: `${rows.at(-1) ?? prefix}!` });
    this.#dueAt = undefined;
    return true;
  }
}
