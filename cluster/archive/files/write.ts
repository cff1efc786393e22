import type { Rows } from "../../../core/archive/rows.ts";
import { isKeyed, keyWordsOf } from "../../../core/batch/identity.ts";
import type { Sections } from "../../../core/batch/layout.ts";
import { joinTime, nanosecondsOf } from "../../../core/batch/times.ts";
import type { Segment } from "../../../core/protocol/data/archive.ts";
import { sizes } from "../../../core/protocol/limits.ts";
import { crc32 } from "../../../runtime/compression.ts";
import { longBounds, rangeOf } from "./format/bounds.ts";
import type { FileColumn } from "./format/column.ts";
import type { Chunk } from "./format/encode-chunk.ts";
import { Footer, magic } from "./format/footer.ts";
import {
  chooseLayout,
  columnsOf,
  fileFormat,
  type Layout,
  type Metadata,
  metadataKey,
  type OwnName,
} from "./layout.ts";
import { ColumnBuffer, type Routed, RowGroup, route } from "./row-group.ts";
import { Sorter } from "./sort.ts";

export type WrittenFile = Omit<Segment, "key" | "form" | "bytes"> & { bytes: Uint8Array };

/**
 * Writes readings losslessly, sorted by source and time, as files of about equal size that do not overlap in time and
 * have about `fileReadings` at most. Each file is made only when it is asked for.
 */
export function* writeParquet(readings: readonly Rows[], fileReadings: number): Iterable<WrittenFile> {
  const sorter = new Sorter(readings);
  const writer = new FileWriter(readings, sorter);
  for (const { order, span, sources } of sorter.files(fileReadings))
    yield { ...writer.write(order), span, sources, readings: order.length };
}

class FileWriter {
  readonly #sorter: Sorter;
  readonly #layout: Layout;
  readonly #columns: FileColumn[];
  readonly #buffers: ColumnBuffer[];
  readonly #own: Partial<Record<OwnName, ColumnBuffer>>;
  readonly #routed: Routed[];
  /** For each request in the row group, by its high key word: the low one of its first reading. */
  readonly #lowWords = new Map<number, number>();
  readonly #keyWords = new Int32Array(2);

  constructor(readings: readonly Rows[], sorter: Sorter) {
    const layout = chooseLayout(readings);
    this.#sorter = sorter;
    this.#layout = layout;
    this.#columns = columnsOf(layout);
    this.#buffers = this.#columns.map(({ kind }) => new ColumnBuffer(kind));
    this.#own = Object.fromEntries(layout.own.map((name, index) => [name, this.#buffers[index]]));
    const byField = new Map(
      layout.fields.map(([name, type], index) => [`${type} ${name}`, this.#buffers[layout.own.length + index]!]),
    );
    this.#routed = readings.map(({ batch }) => route(batch, (name, type) => byField.get(`${type} ${name}`) ?? "rare"));
  }

  write(order: Uint32Array): Pick<WrittenFile, "bytes" | "check"> {
    const footer = new Footer(this.#columns);
    const pieces: Uint8Array[] = [magic()];
    const crcs: number[][] = [];
    for (let start = 0; start < order.length; ) {
      const group = this.#gather(order.subarray(start));
      const chunks = this.#buffers.map((buffer) => this.#encode(group, buffer));
      footer.addGroup(chunks, group.rowCount);
      pieces.push(...chunks.map(({ bytes }) => bytes));
      crcs.push(chunks.map(({ bytes }) => crc32(bytes)));
      start += group.rowCount;
    }
    const metadata: Metadata = { format: fileFormat, ...this.#layout, crcs };
    const tail = joined(footer.finish({ [metadataKey]: JSON.stringify(metadata) }));
    return { bytes: joined([...pieces, tail]), check: { bytes: tail.length, crc: crc32(tail) } };
  }

  /** Takes as many of the first readings as one row group holds. A row group is read back as one batch. */
  #gather(order: Uint32Array): RowGroup {
    const { parts, rows } = this.#sorter;
    const group = new RowGroup(this.#own.source!, this.#own._rare, sizes.batchReadings, false);
    const times = this.#own.time!;
    const hasDetails = this.#layout.own.length > 2;
    this.#lowWords.clear();
    for (let at = 0; at < order.length && !group.isFull; at++) {
      const routed = this.#routed[parts[order[at]!]!]!;
      const row = rows[order[at]!]!;
      times.add(at, Math.floor(routed.batch.times[row]!));
      if (hasDetails) this.#addDetails(routed.batch.sections, row, at);
      group.add(routed, row);
    }
    return group;
  }

  /** What only some readings have: the rest of the time, and what their identity needs besides their content. */
  #addDetails(sections: Sections, row: number, at: number): void {
    const own = this.#own;
    const timeMs = sections.times[row]!;
    const nanoseconds = nanosecondsOf(sections, row);
    if (nanoseconds !== 0) own._nanoseconds!.add(at, nanoseconds);
    if (joinTime(Math.floor(timeMs), nanoseconds) !== timeMs) own._exact_time!.add(at, timeMs);
    if (sections.stamped[row] === 1) own._stamped!.add(at, 1);
    if (isKeyed(sections, row)) {
      keyWordsOf(sections, row, this.#keyWords);
      const low = this.#keyWords[0]!;
      const high = this.#keyWords[1]!;
      if (!this.#lowWords.has(high)) this.#lowWords.set(high, low);
      const firstLow = this.#lowWords.get(high)!;
      own._key_low!.add(at, firstLow);
      own._key_high!.add(at, high);
      own._position!.add(at, low ^ firstLow);
    } else if (sections.repeats?.[row]) own._repeat!.add(at, sections.repeats[row]!);
  }

  #encode(group: RowGroup, buffer: ColumnBuffer): Chunk {
    const cells = buffer.take(group.rowCount);
    const chunk = group.encode(buffer, cells);
    if (buffer !== this.#own.time) return chunk;
    const [least, greatest] = rangeOf(cells.values);
    return { ...chunk, bounds: longBounds(BigInt(least), BigInt(greatest)) };
  }
}

function joined(pieces: readonly Uint8Array[]): Uint8Array {
  const bytes = new Uint8Array(pieces.reduce((length, piece) => length + piece.length, 0));
  let end = 0;
  for (const piece of pieces) {
    bytes.set(piece, end);
    end += piece.length;
  }
  return bytes;
}
