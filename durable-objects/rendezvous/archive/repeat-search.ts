import type { TransferSender } from "../../../cluster/transfers/sender.ts";
import { keyReachMs } from "../../../core/dedupe/marks.ts";
import type { Segment } from "../../../core/protocol/data/archive.ts";
import { noCounts } from "../../../core/protocol/data/parcel.ts";
import { countsChange } from "../../../core/protocol/data/sources.ts";
import type { DroppedRepeats } from "../../../core/protocol/messages/scanner.ts";
import { regions } from "../../../core/protocol/regions.ts";
import { never } from "../../../core/protocol/time.ts";
import { bucketOf, slotOf } from "../../../core/tree/slots.ts";
import type { Port } from "../../../runtime/port.ts";
import type { Files } from "./files.ts";
import type { ArchiveHost } from "./host.ts";
import type { IndexedFile } from "./indexed-file.ts";
import type { Job } from "./lane.ts";

const othersPerStep = 256;

interface Parts {
  /** Whether another job needs the files to stay as they are. */
  isHeld(): boolean;
  corrections: TransferSender;
  found(): void;
}

/**
 * Removes the readings that were resent from another region, and so accepted by two leaves. Whichever copy was
 * indexed last is in a suspect file, and each of those is compared with the other files of its time.
 */
export class RepeatSearch implements Job {
  readonly name = "repeats";
  readonly #port: Port;
  readonly #host: ArchiveHost;
  readonly #files: Files;
  readonly #parts: Parts;
  /** The files that are left to compare one suspect with. Any that are replaced meanwhile last until `validUntil`. */
  #search: { serial: number; others: Segment[]; validUntil: number } | undefined;

  constructor(port: Port, host: ArchiveHost, files: Files, parts: Parts) {
    this.#port = port;
    this.#host = host;
    this.#files = files;
    this.#parts = parts;
  }

  dueAt(): number {
    return this.#files.hasSuspect && !this.#parts.isHeld() ? 0 : never;
  }

  async step(): Promise<boolean> {
    const file = this.#files.firstSuspect!;
    const others = this.#othersFor(file);
    const dropped = await this.#files.dropRepeats(file, others.slice(0, othersPerStep));
    others.splice(0, dropped.searched);
    // The files that take its place are suspect too, so they are compared with the rest.
    if (dropped.segments) this.#commit(file, dropped.segments, dropped);
    else if (others.length === 0) this.#files.clearSuspicion(file);
    return true;
  }

  #othersFor({ serial, segment, suspect }: IndexedFile): Segment[] {
    const now = this.#port.now();
    if (this.#search?.serial !== serial || now > this.#search.validUntil) {
      const reachMs = suspect === "keys" ? keyReachMs : 0;
      const near = this.#files.index.overlapping({ from: segment.span.from - reachMs, to: segment.span.to + reachMs });
      // A file that is as suspect will be compared with this one in its own turn.
      const comesLater = (other: IndexedFile) =>
        other.serial === serial || other.suspect === "keys" || other.suspect === suspect;
      const others = [...near].filter((other) => !comesLater(other)).map((other) => other.segment);
      this.#search = { serial, others, validUntil: now + this.#port.tunables.graceMs / 2 };
    }
    return this.#search.others;
  }

  #commit(file: IndexedFile, segments: Segment[], { removed, spans, bySource }: DroppedRepeats): void {
    this.#files.replace([file], segments);
    this.#host.readingsDeleted(spans);
    const repeats = (count: number) => ({ ...noCounts(), accepted: -count, duplicate: count });
    // A source's counts are summed over the regions, so any of its slots will do.
    const sources = bySource.map(([id, count]) => countsChange(id, slotOf(regions[0], bucketOf(id)), repeats(count)));
    this.#parts.corrections.post([{ sources, counts: repeats(removed) }]);
    this.#parts.found();
  }
}
