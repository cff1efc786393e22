import type { Rows } from "../../../core/archive/rows.ts";
import type { TimeSpan } from "../../../core/archive/spans.ts";
import type { FieldType } from "../../../core/batch/batch.ts";
import type { Segment } from "../../../core/protocol/data/archive.ts";

export type WrittenFile = Omit<Segment, "key" | "form" | "bytes"> & { bytes: Uint8Array };

/** A file is not what its index entry says. */
export class DamagedFile extends Error {}

/**
 * Writes readings losslessly, sorted by source and time, as files of about equal size that do not overlap in time and
 * have about `fileReadings` at most.
 */
export function writeParquet(_readings: readonly Rows[], _fileReadings: number): Iterable<WrittenFile> {
  throw new Error("STUB");
}

export interface ReadOptions {
  /** Only readings in this span, and of these sources, are returned. Row groups with none are not read. */
  span: TimeSpan;
  sources?: ReadonlySet<string> | undefined;
  /** The fields to read, in any letter case. If it is left out, whole readings are read, with their identities. */
  fields?: readonly string[] | undefined;
}

/** Throws `DamagedFile`, or what `read` throws. */
export function readParquet(
  _segment: Segment,
  _read: (offset: number, length: number) => Promise<Uint8Array>,
  _options: ReadOptions,
): AsyncIterable<Rows> {
  throw new Error("STUB");
}

/** Streams an export: `source`, `time` and a column for each field, in the order given. */
export function exportParquet(
  _fields: readonly { name: string; types: readonly FieldType[] }[],
  _readings: AsyncIterable<Rows>,
): AsyncIterable<Uint8Array> {
  throw new Error("STUB");
}
