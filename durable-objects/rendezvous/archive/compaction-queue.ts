import { take } from "../../../core/lists.ts";
import { never } from "../../../core/protocol/time.ts";
import { numberEnding, sortable, under } from "../../../runtime/storage/keys.ts";
import type { ArchiveStore } from "./archive-store.ts";
import { filesPerJobMax, kindOf, type Sizes } from "./compaction-choice.ts";
import { type FileIndex, levelOf, rowOf } from "./file-index.ts";
import { type IndexedFile, widthOf } from "./indexed-file.ts";

const prefix = { log: "queue/log/", small: "queue/small/", wide: "queue/wide/", aside: "queue/aside/" } as const;
const asideMs = { min: 30_000, max: 24 * 60 * 60_000 } as const;

/** The files that compaction may have work for, so that it never has to search the index. */
export class CompactionQueue {
  /** Rises with every change. */
  version = 0;
  readonly #store: ArchiveStore;
  readonly #index: FileIndex;
  readonly #sizes: Sizes;

  constructor(store: ArchiveStore, index: FileIndex, sizes: Sizes) {
    this.#store = store;
    this.#index = index;
    this.#sizes = sizes;
  }

  /** Queues a file that is about to be indexed, if some kind of job may take it. Returns the entry to index. */
  add(file: IndexedFile): IndexedFile {
    const kind = kindOf(file, this.#sizes);
    return kind ? this.#put(file, prefix[kind], kind === "wide" ? widthOf(file.segment) : 0) : file;
  }

  remove({ queued }: IndexedFile): void {
    if (queued) this.#store.delete(queued);
    this.version++;
  }

  /** Keeps a file out of all jobs for a while, longer each time. It is then rewritten alone. */
  setAside(file: IndexedFile, now: number): void {
    const failures = (file.failures ?? 0) + 1;
    this.remove(file);
    const until = Math.ceil(now + Math.min(asideMs.max, asideMs.min * 4 ** (failures - 1)));
    this.#index.update(this.#put({ ...file, failures }, prefix.aside, until));
  }

  /** The file that has the least time left to wait, of those set aside. */
  get firstAside(): { file: IndexedFile | undefined; until: number } {
    const [file] = this.#files(prefix.aside, 1);
    return { file, until: file ? numberEnding(file.queued!.split("/")[2]!) : never };
  }

  /** The widest file that has not been found to lack a partner. */
  get widest(): IndexedFile | undefined {
    return this.#files(prefix.wide, 1, true)[0];
  }

  /** The first log segments and small files. With `wide`, also the widest file and those of a like width that overlap it. */
  candidates({ wide }: { wide: boolean }): IndexedFile[] {
    const files = [...this.#files(prefix.log, filesPerJobMax), ...this.#files(prefix.small, 2 * filesPerJobMax)];
    const { widest } = this;
    if (!wide || !widest) return files;
    const level = levelOf(widest.segment);
    const partners = [level - 1, level, level + 1].flatMap((near) =>
      take(this.#index.atLevel(near, widest.segment.span), filesPerJobMax).filter(
        (file) => file.serial !== widest.serial && !file.failures && kindOf(file, this.#sizes) === "wide",
      ),
    );
    return [...files, widest, ...partners];
  }

  #put(file: IndexedFile, under: string, order: number): IndexedFile {
    const queued = `${under}${sortable(order)}/${sortable(file.serial)}`;
    this.#store.put(queued, rowOf(file.segment));
    this.version++;
    return { ...file, queued };
  }

  #files(kind: string, limit: number, reverse = false): IndexedFile[] {
    return this.#store.keys(under(kind), limit, reverse).map((row) => this.#index.at(this.#store.get<string>(row)!));
  }
}
