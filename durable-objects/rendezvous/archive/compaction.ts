import type { Segment } from "../../../core/protocol/data/archive.ts";
import { never } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import { chooseCompaction } from "./compaction-choice.ts";
import type { Files } from "./files.ts";
import { type IndexedFile, widthOf } from "./indexed-file.ts";
import type { Job } from "./lane.ts";

/** After this many failures in a row, a job's files are set aside. One of them may be damaged. */
const attemptsMax = 3;

/** Rewrites files so that they are few, small and quick to scan. It changes no reading. */
export class Compaction implements Job {
  readonly name = "compaction";
  readonly #port: Port;
  readonly #files: Files;
  /** Whether another job needs the files to stay as they are. */
  readonly #isHeld: () => boolean;
  #due = { queueVersion: -1, at: 0 };
  #failures = 0;
  /** When log segments last became a wide file, as they do all through an import. */
  #importedAt = Number.NEGATIVE_INFINITY;

  constructor(port: Port, files: Files, isHeld: () => boolean) {
    this.#port = port;
    this.#files = files;
    this.#isHeld = isHeld;
  }

  dueAt(): number {
    if (this.#isHeld()) return never;
    const { queue } = this.#files;
    if (this.#due.queueVersion !== queue.version)
      this.#due = { queueVersion: queue.version, at: Math.min(this.#recutAt(), this.#choose().dueAt) };
    return this.#due.at;
  }

  async step(): Promise<boolean> {
    const { queue } = this.#files;
    const { files } = this.#choose();
    if (files.length > 0) await this.#compact(files);
    else if (this.#recutAt() <= this.#port.now()) queue.remove(queue.widest!);
    return true;
  }

  #choose(): { files: IndexedFile[]; dueAt: number } {
    const [{ queue }, now] = [this.#files, this.#port.now()];
    const { file, until } = queue.firstAside;
    if (file && until <= now) return { files: [file], dueAt: 0 };
    const { files, dueAt } = chooseCompaction(
      queue.candidates({ wide: this.#recutAt() <= now }),
      now,
      this.#port.tunables,
    );
    return { files, dueAt: Math.min(dueAt, until) };
  }

  /** Wide files wait for an import to pause: it is not slowed, and cutting them all at once takes half the work. */
  #recutAt(): number {
    const { compactAfterMs, segmentMs } = this.#port.tunables;
    const { widest } = this.#files.queue;
    return widest ? Math.min(this.#importedAt + 3 * compactAfterMs, widest.indexedAt + segmentMs) : never;
  }

  async #compact(files: IndexedFile[]): Promise<void> {
    try {
      const { segments } = await this.#files.rewrite(files);
      this.#files.replace(files, segments!);
      this.#failures = 0;
      const isWide = (segment: Segment) => widthOf(segment) > this.#port.tunables.segmentMs;
      if (files[0]!.segment.form === "log" && segments!.some(isWide)) this.#importedAt = this.#port.now();
    } catch (error) {
      if (++this.#failures >= attemptsMax || files[0]!.failures) {
        for (const file of files) this.#files.queue.setAside(file, this.#port.now());
        this.#failures = 0;
      }
      throw error;
    }
  }
}
