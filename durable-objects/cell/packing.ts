import { Fold } from "../../core/folds/fold.ts";
import { sizes } from "../../core/protocol/limits.ts";
import { addCounts, addTally, emptyTally, noCounts, type Parcel } from "../../core/protocol/parcel.ts";
import type { QuerySet } from "../../core/windows/query-set.ts";
import { type Log, rowsOf } from "./log.ts";

/** Bound the memory and time of one parcel: readings, and readings × aggregates. */
const readingsMax = 131_072;
const updatesMax = 1_048_576;

export interface Packed extends Omit<Parcel, "manifest"> {
  through: number;
  /** When the first reading left out was accepted; undefined if the log is in it to the end. */
  restFrom: number | undefined;
}

/** Folds as much of the log after `after` as fits in one message. */
export function pack(log: Log, after: number, querySet: QuerySet): Packed {
  const aggregates = querySet.queries.reduce((count, { plan }) => count + plan.aggregateCount, 1);
  let span = Math.min(log.last - after, readingsMax, Math.ceil(updatesMax / aggregates));
  for (;;) {
    const packed = foldRange(log, after, after + span, querySet);
    const characters = packed.panes.reduce((sum, { partial }) => sum + partial.length + 64, 0);
    if (characters <= sizes.messageBytes || span === 1) return packed;
    span = Math.max(1, Math.floor((span * sizes.messageBytes) / characters / 2));
  }
}

function foldRange(log: Log, after: number, through: number, querySet: QuerySet): Packed {
  const folds = [...querySet.folds.values()].map(({ id, queries, groupsMax }) => {
    const plans = queries.map(({ plan }) => plan);
    return { id, fold: new Fold(plans, groupsMax) };
  });
  const tally = emptyTally();
  let restFrom: number | undefined;

  for (const entry of log.after(after)) {
    if (entry.through > through) restFrom = entry.acceptedAt;
    if (entry.after >= through) break;
    // An entry cut across two parcels is counted in the first.
    if (entry.after >= after) addCounts(tally.counts, entry.counts);
    const { batch } = entry;
    if (batch) {
      const from = Math.max(0, after - entry.after);
      const rows = rowsOf(entry, { from, to: Math.min(batch.count, through - entry.after) });
      let { oldest, newest } = tally;
      for (const row of rows) {
        oldest = Math.min(oldest, batch.times[row]!);
        newest = Math.max(newest, batch.times[row]!);
      }
      addTally(tally, { counts: noCounts(), oldest, newest, fields: batch.fields() });
      for (const { fold } of folds) fold.add(batch, rows);
    }
    if (restFrom !== undefined) break;
  }

  const panes = folds.flatMap(({ id, fold }) =>
    Array.from(fold.take(), ([start, partial]) => ({ fold: id, start, partial: partial.encode() })),
  );
  return { panes, tally, through, restFrom };
}
