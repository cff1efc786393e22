import type { FoldedSql } from "../../archive/scan-sql.ts";
import type { Spans, TimeSpan } from "../../archive/spans.ts";
import type { TimedValue } from "../../state/values.ts";
import type { LogRange, Scanned, Segment, Selection } from "../data/archive.ts";
import type { ParcelPane } from "../data/parcel.ts";
import type { Nothing, Reply } from "./reply.ts";

export type Order = "asc" | "desc";
export type ScannedPane = Omit<ParcelPane, "fold"> & { /** As `PartialAggregate.isTangled`. */ tangled?: true };

/** A file or a range of a leaf's log. */
export type Piece = ({ segment: Segment } | { log: LogRange; cell: string | null }) & {
  /** An earlier call has dealt with the first `readings` of those that the piece has in `span`. */
  resume?: { span: TimeSpan; readings: number };
};

/** What one scanner is to read in one call. */
export interface Task extends Omit<Selection, "where"> {
  directoryVersion: number;
  pieces: Piece[];
  /** The scanner stops short of taking more steps than this, and reports a `steps` that is past it. */
  stepsMax: number;
  /** Nobody is waiting for the answer, so the scanner leaves most of its thread to others. */
  background?: boolean | undefined;
}

export interface TaskReport extends Scanned {
  steps: number;
  /** What was left for another call, because this one had taken long enough or its answer had grown large. */
  rest: Piece[];
}

/** Readings are ordered by these, in turn. The last two are the words of the identity. */
export type ReadingKey = [timeMs: number, source: string, low: number, high: number];

/** Asks for the first readings in an order. */
export interface ReadingRange {
  order: Order;
  /** Readings before this key are left out. Those that have it are given, and count against neither limit. */
  from: ReadingKey | null;
  limit: number;
  /** It is passed by at most one batch. */
  bytesMax: number;
  /** If given, other fields are left out. In any letter case. */
  fields?: string[] | undefined;
}

/** Readings in order. If `through` is set it is the last one's key, and there may be more from that key on. */
export interface SortedReadings {
  batches: Uint8Array[];
  through: ReadingKey | null;
}

/** Asks for the first sources from the id `from` on. */
export interface SourceRange {
  from: string;
  limit: number;
}

/** Sources in order, with the newest value of each field. If `through` is set there may be more after that id. */
export interface SourceValues {
  sources: [source: string, values: TimedValue[]][];
  through: string | null;
}

/** An error for the caller to throw. Trying another scanner would not help. */
export interface Failed {
  ok: false;
  code: "failed";
  failure: { status: number; code: string; message: string };
}

export interface ScannerProtocol {
  /** `span` is the part of the task's span that the panes cover. It is shorter if they would be too large. */
  fold(
    request: Task & FoldedSql & { groupsMax: number; order: Order },
  ): Reply<TaskReport & { panes: ScannedPane[]; span: TimeSpan }> | Failed;
  read(request: Task & ReadingRange & Pick<Selection, "where">): Reply<TaskReport & SortedReadings> | Failed;
  newest(request: Task & SourceRange & Pick<Selection, "where">): Reply<TaskReport & SourceValues> | Failed;
  /** `span` holds the times of the task's readings. */
  times(request: Task): Reply<TaskReport & { span: TimeSpan | null }> | Failed;
  /** For each row of each batch, 1 if the task has a reading of that source and identity. */
  recognise(request: Task & { batches: Uint8Array[] }): Reply<TaskReport & { known: Uint8Array[] }> | Failed;
  rewrite(request: {
    segments: Segment[];
    without?: Selection | undefined;
    fileReadings: number;
  }): Reply<Rewritten> | Failed;
  /**
   * Writes `subject` anew without the readings that one of `others`, or an earlier row of its own, holds too. It stops
   * after `searched` of the others if that has taken long enough.
   */
  dropRepeats(request: { subject: Segment; others: Segment[]; fileReadings: number }): Reply<DroppedRepeats> | Failed;
  /** Once this is answered, the object goes on by itself until no file is left under the prefix. */
  purge(request: { prefix: string }): Reply;
  erase(request: Nothing): Reply;
}

export interface DroppedRepeats extends Rewritten {
  searched: number;
  /** How many readings each source has lost. */
  bySource: [source: string, count: number][];
}

export interface Rewritten {
  /** Null if there were readings to remove and none was found. Nothing has then been written. */
  segments: Segment[] | null;
  removed: number;
  /** Holds the times of the removed readings. */
  spans: Spans;
}
