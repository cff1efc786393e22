import type { TimeSpan } from "../../archive/spans.ts";
import type { Calendar } from "../../windows/calendar.ts";
import type { AttributesVersion } from "../metadata/attributes.ts";

/** A sequence number for each leaf, which names an exact set of readings. A leaf that has retired is wholly in it. */
export type Cut = Record<number, number>;

/** The sequences (after, through] of one leaf's log. */
export interface LogRange {
  leaf: number;
  after: number;
  through: number;
}

/** An immutable file of readings in the bucket, as the index lists it. */
export interface Segment {
  key: string;
  /** A leaf writes a range of its log as it is. Compaction rewrites that as Parquet, sorted by source and time. */
  form: "log" | "parquet";
  span: TimeSpan;
  /** Its first and last source. Null if they are not known. */
  sources: [first: string, last: string] | null;
  readings: number;
  bytes: number;
  /** Of a log segment: the size of its batches once they are decoded. */
  rawBytes?: number;
  /** The CRC-32 of the file's last `bytes`: all of a log segment, or the footer of a Parquet file. */
  check: { bytes: number; crc: number };
}

/** Asks the index what holds the readings of a span, or of a first slice of it. */
export interface PlanRequest {
  /** The plan has at least these readings. */
  cut: Cut;
  span: TimeSpan;
  /** If given, segments that can hold none of these sources are left out. */
  sources?: string[] | undefined;
  /** Whether the slice is at the span's start or at its end. */
  order: "asc" | "desc";
  /** The slice ends once its segments have about this many readings, or are very many. It is never empty. */
  readings: number;
  /** The slice holds whole panes of this length, on this calendar. */
  alignMs: number;
  calendar?: Calendar | undefined;
}

/** What holds the readings of one slice of time, each exactly once. It stays valid for the tunable `graceMs`. */
export interface ScanPlan {
  /**
   * The slice. Segments and logs may also hold readings outside it. If the request reaches back past
   * `readingRetention`, the slice starts no earlier than that, unless it is empty.
   */
  span: TimeSpan;
  segments: Segment[];
  /** What is in the cut and in no segment yet. */
  logs: LogRange[];
  /** Exactly what the plan holds: the cut that was asked for, raised to what the index has of each leaf. */
  cut: Cut;
}

/** Picks readings. */
export interface Selection {
  span: TimeSpan;
  sources?: string[] | undefined;
  /** A SQL condition, which has been checked. */
  where?: string | undefined;
  /** What is joined to the readings before they are tested or folded. */
  attributes?: AttributesVersion | undefined;
}

/** What a scan has read. */
export interface Scanned {
  readings: number;
  bytes: number;
}

/** What a leaf holds that is durable but not yet known to be new. */
export interface Unsure {
  span: TimeSpan;
  /** The id of its newest unsure batch. A leaf's ids rise. */
  last: number;
}

/** Orders the rounds of settling: the rendezvous's term, and a count within it. */
export type SettlingRound = [term: number, count: number];

/** What the index lists. `uncompacted` counts the files that are still log segments. */
export type ArchiveTotals = Record<"readings" | "bytes" | "files" | "uncompacted", number>;

export interface ArchiveSummary extends ArchiveTotals {
  /** From when the stream has all its readings. Null if it lacks none. */
  from: number | null;
}
