import { Fold } from "../../core/folds/fold.ts";
import { sizes } from "../../core/protocol/limits.ts";
import {
  addCounts,
  addTally,
  charactersOf,
  emptyTally,
  noCounts,
  type Parcel,
  parcelPane,
  type Tally,
} from "../../core/protocol/parcel.ts";
import type { QuerySet } from "../../core/windows/query-set.ts";
import { type Log, type LogEntry, rowsOf } from "./log.ts";

/** Bound the time and the memory that one parcel takes. */
const readingsMax = 131_072;
const weightMax = 8 * 1024 * 1024;
/** The folds are weighed after about this many readings × aggregates. */
const updatesPerSlice = 16_384;

export interface Packed extends Omit<Parcel, "manifest"> {
  through: number;
  /** When the first reading left out was accepted; undefined if the log is in it to the end. */
  restFrom: number | undefined;
}

/** Folds as much of the log after `after` as fits in one message. */
export function pack(log: Log, after: number, querySet: QuerySet): Packed {
  for (let span = readingsMax; ; ) {
    const packed = foldRange(log, after, after + span, querySet);
    const characters = charactersOf(packed.panes);
    span = packed.through - after;
    if (characters <= sizes.messageBytes || span <= 1) return packed;
    span = Math.max(1, Math.floor((span * sizes.messageBytes) / characters / 2));
  }
}

/** Stops at `limit`, or sooner if the folds grow heavy. */
function foldRange(log: Log, after: number, limit: number, querySet: QuerySet): Packed {
  const folds = [...querySet.folds.values()].map(({ id, queries, groupsMax }) => {
    const plans = queries.map(({ plan }) => plan);
    return { id, fold: new Fold(plans, groupsMax) };
  });
  const aggregates = querySet.queries.reduce((count, { plan }) => count + plan.aggregateCount, 1);
  const sliceLength = Math.ceil(updatesPerSlice / aggregates);
  const tally = emptyTally();
  let [through, weighAt, end] = [after, after + sliceLength, limit];
  let restFrom: number | undefined;

  for (const entry of log.after(after)) {
    while (through < Math.min(entry.through, end)) {
      const next = Math.min(entry.through, end, weighAt);
      const rows = tallyRows(tally, entry, through - entry.after, next - entry.after);
      if (entry.batch) for (const { fold } of folds) fold.add(entry.batch, rows);
      through = next;
      if (through < weighAt) continue;
      weighAt += sliceLength;
      if (folds.reduce((weight, { fold }) => weight + fold.weight, 0) > weightMax) end = through;
    }
    if (through < entry.through) {
      restFrom = entry.acceptedAt;
      break;
    }
  }

  const panes = folds.flatMap(({ id, fold }) =>
    Array.from(fold.take(), ([start, partial]) => parcelPane(id, start, partial)),
  );
  return { panes, tally, through, restFrom };
}

/** Adds an entry's rows in [from, to) to the tally, and returns those of them that count. */
function tallyRows(tally: Tally, entry: LogEntry, from: number, to: number): Uint16Array {
  // An entry cut across two parcels is counted in the first.
  if (from === 0) addCounts(tally.counts, entry.counts);
  const { batch } = entry;
  if (!batch) return new Uint16Array(0);
  const rows = rowsOf(entry, { from, to });
  let { oldest, newest } = tally;
  for (const row of rows) {
    oldest = Math.min(oldest, batch.times[row]!);
    newest = Math.max(newest, batch.times[row]!);
  }
  addTally(tally, { counts: noCounts(), oldest, newest, fields: from === 0 ? batch.fields() : [] });
  return rows;
}
