import type { Rows } from "../../../core/archive/rows.ts";
import type { FieldType } from "../../../core/batch/batch.ts";
import { isKeyed, keyWordsOf } from "../../../core/batch/identity.ts";
import type { Sections } from "../../../core/batch/layout.ts";
import { joinTime, nanosecondsOf } from "../../../core/batch/times.ts";
import type { Segment } from "../../../core/protocol/data/archive.ts";
import { sizes } from "../../../core/protocol/limits.ts";
import { crc32 } from "../../../runtime/compression.ts";
import { longBounds, rangeOf } from "./format/bounds.ts";
import type { FileColumn } from "./format/column.ts";
import { type Chunk, encodeChunk } from "./format/encode-chunk.ts";
import { Footer, magic } from "./format/footer.ts";
import { type Lane, numberLanes, textLanes, withoutNulls } from "./lanes.ts";
import {
  chooseLayout,
  columnsOf,
  fileFormat,
  type Layout,
  type Metadata,
  metadataKey,
  type OwnName,
} from "./layout.ts";
import { ColumnBuffer, groupBytesMax, type Routed, RowGroup, route } from "./row-group.ts";
import { type Picked, type SortedFile, Sorter } from "./sort.ts";

export type WrittenFile = Omit<Segment, "key" | "form" | "bytes"> & { bytes: Uint8Array };

/**
 * Writes readings losslessly, sorted by source and time, as files of about equal size that do not overlap in time and
 * have about `fileReadings` at most. Each file is made only when it is asked for. Between files it yields null every few
 * milliseconds, so that the caller can let other events in.
 */
export function* writeParquet(readings: readonly Rows[], fileReadings: number): Iterable<WrittenFile | null> {
  const sorter = new Sorter(readings);
  yield null;
  const writer = new FileWriter(readings, sorter);
  yield null;
  for (const file of sorter.files(fileReadings)) {
    const written = yield* writer.write(file);
    yield { ...written, span: file.span, sources: file.sources, readings: file.readings };
  }
}

const groupsPerTurn = 8;

/** A row group, which starts at this place in its file. The chunks of lanes are empty until the last. */
interface Draft {
  start: number;
  rowCount: number;
  chunks: Chunk[];
}

class FileWriter {
  readonly #sorter: Sorter;
  readonly #layout: Layout;
  readonly #columns: FileColumn[];
  readonly #buffers: ColumnBuffer[];
  readonly #own: Partial<Record<OwnName, ColumnBuffer>>;
  readonly #routed: Routed[];
  /** The buffers of these columns stay empty. */
  readonly #lanes = new Map<ColumnBuffer, Lane>();
  /** Whether no value has to be fetched by rows, as is usual. */
  readonly #isAllLanes: boolean;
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
    for (const [type, lanesOf] of Object.entries({ number: numberLanes, text: textLanes })) {
      const names = layout.fields.flatMap(([name, kind]) => (kind === type ? [name] : []));
      for (const [name, lane] of lanesOf(readings, names)) this.#lanes.set(byField.get(`${type} ${name}`)!, lane);
    }
    this.#isAllLanes = this.#buffers.length === 2 + this.#lanes.size;
    const targetOf = (name: string, type: FieldType) => {
      const buffer = byField.get(`${type} ${name}`);
      if (buffer) return this.#lanes.has(buffer) ? undefined : buffer;
      return byField.get(`timeCopy ${name}`) ?? "rare";
    };
    this.#routed = readings.map(({ batch }) => route(batch, targetOf));
  }

  *write(file: SortedFile): Generator<null, Pick<WrittenFile, "bytes" | "check">> {
    const drafts = yield* this.#draft(this.#sorter.pick(file));
    yield* this.#addLanes(file, drafts);
    const footer = new Footer(this.#columns);
    for (const { chunks, rowCount } of drafts) footer.addGroup(chunks, rowCount);
    const crcs = drafts.map(({ chunks }) => chunks.map(({ bytes }) => crc32(bytes)));
    const metadata: Metadata = { format: fileFormat, ...this.#layout, crcs };
    const tail = joined(footer.finish({ [metadataKey]: JSON.stringify(metadata) }));
    const pieces = drafts.flatMap(({ chunks }) => chunks.map(({ bytes }) => bytes));
    return { bytes: joined([magic(), ...pieces, tail]), check: { bytes: tail.length, crc: crc32(tail) } };
  }

  *#draft({ parts, rows, wholeMs, sourceIds }: Picked): Generator<null, Draft[]> {
    const drafts: Draft[] = [];
    const rowsMax = Math.min(sizes.batchReadings, Math.floor(groupBytesMax / 8 / this.#lanes.size));
    for (let start = 0; start < rows.length; start += drafts.at(-1)!.rowCount) {
      if (drafts.length % groupsPerTurn === 0) yield null;
      const group = new RowGroup(this.#own._rare, Math.min(rowsMax, rows.length - start), false);
      const sources = this.#gather(
        group,
        parts.subarray(start),
        rows.subarray(start, start + rowsMax),
        sourceIds.subarray(start),
      );
      const { rowCount } = group;
      drafts.push({ start, rowCount, chunks: this.#encode(group, sources, wholeMs.subarray(start, start + rowCount)) });
    }
    return drafts;
  }

  *#addLanes({ places, readings }: SortedFile, drafts: Draft[]): Generator<null> {
    const values = new Float64Array(readings);
    for (const [buffer, { texts, sort }] of this.#lanes) {
      const column = this.#buffers.indexOf(buffer);
      if (drafts.length > 1) yield null;
      sort(places, values);
      for (const { start, rowCount, chunks } of drafts)
        chunks[column] = encodeChunk(
          buffer.kind,
          withoutNulls(values.subarray(start, start + rowCount)),
          rowCount,
          texts,
        );
    }
  }

  /** Adds readings until the group is full, so that it can be read back as one batch. Returns their sources' codes. */
  #gather(group: RowGroup, parts: Uint32Array, rows: Uint16Array, sourceIds: Uint32Array): Float64Array {
    const sources = new Float64Array(rows.length);
    const hasDetails = this.#layout.own.length > 2;
    this.#lowWords.clear();
    while (!group.isFull) {
      const start = group.rowCount;
      const end = endOfRun(sourceIds, start, rows.length);
      const { batch } = this.#routed[parts[start]!]!;
      sources.fill(group.codeOf(batch, batch.sources[rows[start]!]!), start, end);
      if (this.#isAllLanes) group.rowCount = end;
      for (let at = group.rowCount; at < end && (at === start || !group.isFull); at++) {
        const routed = this.#routed[parts[at]!]!;
        if (hasDetails) this.#addDetails(routed.batch.sections, rows[at]!, at);
        group.add(routed, rows[at]!);
      }
    }
    return sources.subarray(0, group.rowCount);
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

  #encode(group: RowGroup, sources: Float64Array, wholeMs: Float64Array): Chunk[] {
    const { rowCount, texts } = group;
    const [least, greatest] = rangeOf(wholeMs);
    const times = encodeChunk("milliseconds", { values: wholeMs, rows: null }, rowCount, texts);
    const others = this.#buffers.slice(2).map((buffer) => group.encode(buffer));
    return [group.encodeSources(sources), { ...times, bounds: longBounds(BigInt(least), BigInt(greatest)) }, ...others];
  }
}

/** Where the values from `start` on stop being equal, or else `end`. */
function endOfRun(values: Uint32Array, start: number, end: number): number {
  let at = start + 1;
  while (at < end && values[at] === values[start]) at++;
  return at;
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
