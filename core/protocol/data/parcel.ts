import type { FieldType } from "../../batch/batch.ts";
import type { PartialAggregate } from "../../folds/partial-aggregate.ts";
import { limits } from "../limits.ts";
import { earliestMs, latestMs } from "../time.ts";
import type { Unsure } from "./archive.ts";
import type { RangeMarks } from "./marks.ts";

/** What a cell ships up the tree: partial aggregates, with a manifest of the ranges of leaves' logs that they cover. */
export interface Parcel {
  manifest: ManifestEntry[];
  panes: ParcelPane[];
  tally: Tally;
}

export interface ManifestEntry {
  leaf: number;
  /** The range of sequences: (after, through]. Empty when a leaf only reports that it is going quiet. */
  after: number;
  through: number;
  foldsVersion: number;
  /** By the leaf's clock: whatever it accepted before this time is in this parcel or an earlier one. */
  reportedThrough: number;
  /** The leaf is going idle, and promises to ship its next reading at once, so no window need wait for it. */
  quiet: boolean;
  /** The leaf archives this range. Absent if an earlier release accepted any of it. */
  archived?: true;
  /** What the leaf holds unsure, and what it has settled as new after `through`. */
  unsure?: Unsure;
  /** Absent if the range is empty, and in an earlier release's parcels. */
  marks?: RangeMarks;
}

export interface ParcelPane {
  /** Identifies the aggregation, which several queries may share. */
  fold: string;
  start: number;
  /** An encoded `PartialAggregate`. */
  partial: string;
  groups: number;
  readings: number;
}

export function parcelPane(fold: string, start: number, partial: PartialAggregate): ParcelPane {
  return { fold, start, partial: partial.encode(), groups: partial.groupCount, readings: partial.readingCount };
}

export function groupsIn({ panes }: Parcel): number {
  return panes.reduce((sum, { groups }) => sum + groups, 0);
}

export function charactersOf(panes: ParcelPane[]): number {
  return panes.reduce((sum, { partial }) => sum + partial.length + 64, 0);
}

/** What became of the readings of a request. The four add up to the readings sent. */
export type Counts = Record<"accepted" | "duplicate" | "late" | "rejected", number>;

export function noCounts(): Counts {
  return { accepted: 0, duplicate: 0, late: 0, rejected: 0 };
}

export function addCounts(total: Counts, counts: Counts): void {
  total.accepted += counts.accepted;
  total.duplicate += counts.duplicate;
  total.late += counts.late;
  total.rejected += counts.rejected;
}

/** A stream's ingestion totals, whatever its queries. They travel in parcels, so they too are counted exactly once. */
export interface Tally {
  counts: Counts;
  /** The span of the accepted readings' times; `oldest > newest` while there are none. */
  oldest: number;
  newest: number;
  fields: { name: string; types: FieldType[] }[];
}

export function emptyTally(): Tally {
  return { counts: noCounts(), oldest: latestMs, newest: earliestMs, fields: [] };
}

export function addTally(total: Tally, tally: Tally): void {
  addCounts(total.counts, tally.counts);
  total.oldest = Math.min(total.oldest, tally.oldest);
  total.newest = Math.max(total.newest, tally.newest);
  if (tally.fields.length === 0) return;
  const known = new Map(total.fields.map((field) => [field.name, field.types]));
  for (const { name, types } of tally.fields) {
    const seen = known.get(name);
    if (seen) seen.push(...types.filter((type) => !seen.includes(type)));
    else if (total.fields.length < limits.fieldsListedMax) total.fields.push({ name, types: [...types] });
  }
}
