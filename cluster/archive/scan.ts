import type { Rows } from "../../core/archive/rows.ts";
import type { Spans, TimeSpan } from "../../core/archive/spans.ts";
import type {
  Cut,
  Scanned,
  ScanPlan,
  Segment,
  Selection,
  SettlingRound,
  Unsure,
} from "../../core/protocol/data/archive.ts";
import type { ParcelPane } from "../../core/protocol/data/parcel.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import type { Caller } from "../../runtime/port.ts";

/* All of these throw a `Failure`. One for a missing or damaged file names its span of time. */

export interface TakenCut {
  cut: Cut;
  /** By leaf. */
  unsure: Record<number, Unsure>;
  /** The leaves that did not answer, or that know of a later round. They are not in the cut. */
  away: number[];
}

/** Asks every leaf, deposed ones too. `directory` must have been read from its register after the request began. */
export function takeCut(_caller: Caller, _directory: Directory, _round?: SettlingRound): Promise<TakenCut> {
  throw new Error("STUB");
}

export interface Folding {
  /** Compiles to an aggregate plan. */
  sql: string;
  groupsMax: number;
  order: "asc" | "desc";
}

/**
 * Folds a plan into panes, sorted by start. If they would be too many or too large, it keeps those that come first in
 * `order`, and `span` says what they cover: whole panes, and at least one.
 */
export function foldPlan(
  _caller: Caller,
  _directory: Directory,
  _plan: ScanPlan,
  _folding: Folding,
): Promise<{ panes: Omit<ParcelPane, "fold">[]; span: TimeSpan; scanned: Scanned }> {
  throw new Error("STUB");
}

/** For each row of each batch, 1 if the plan or an earlier row has a reading of that source and identity. */
export function recognise(
  _caller: Caller,
  _directory: Directory,
  _plan: ScanPlan,
  _batches: Uint8Array[],
): Promise<Uint8Array[]> {
  throw new Error("STUB");
}

/**
 * Has one scanner write the readings of these segments, but for those that `without` picks, as new Parquet files.
 * `segments` is null, and nothing is written, if `without` is given and picks none. `spans` holds the removed ones.
 */
export function rewrite(
  _caller: Caller,
  _directory: Directory,
  _segments: Segment[],
  _without?: Selection,
): Promise<{ segments: Segment[] | null; removed: number; spans: Spans }> {
  throw new Error("STUB");
}

/** Has an object delete every file under a prefix, now and again once no write can still be on its way. */
export function purge(_caller: Caller, _prefix: string): Promise<void> {
  throw new Error("STUB");
}

export interface ScanOptions {
  /** The scan throws `too_expensive` before it reads more readings than this, or takes more steps. */
  budget: { readings: number; steps: number };
}

/** One request's view of a stream's readings: all that were acknowledged before it was opened. */
export declare class Scan {
  /** Takes a cut, and waits a little for unsure readings in `span` to be settled. `directory` is as for `takeCut`. */
  static open(caller: Caller, directory: Directory, span: TimeSpan, options: ScanOptions): Promise<Scan>;
  /** False if a leaf is away, or unsure readings in the span are still waiting. */
  readonly complete: boolean;
  /** So far. */
  readonly scanned: Scanned;
  /** The span's panes in order of time, some at a time. All panes in `span` have then been given. */
  panes(folding: Folding): AsyncIterable<{ panes: Omit<ParcelPane, "fold">[]; span: TimeSpan }>;
  /**
   * The readings that match, by time and then source, a page at a time. `cut` is exactly what the page was read from,
   * and `span` is the time that it covers. `positionAfter(row)` continues after a row, as `after`.
   */
  readings(
    request: Omit<Selection, "span"> & { order: "asc" | "desc"; fields?: string[]; after?: string; limit?: number },
  ): AsyncIterable<Rows & { cut: Cut; span: TimeSpan; positionAfter(row: number): string }>;
}
