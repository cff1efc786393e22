import { emptyTally, type Tally } from "../../core/protocol/data/parcel.ts";
import type { Plan } from "../../core/sql/plan/plan.ts";
import { warningsFor } from "../queries/plans.ts";
import { describeStream } from "../streams/streams.ts";
import { isFenced, type Reader } from "./view.ts";

/** A plan's warnings. Those about fields are drawn from all the stream's readings, so under a fence there are none. */
export async function planWarnings(reader: Reader, plan: Plan, tally: Tally): Promise<string[]> {
  const { caller, directory } = reader;
  if (isFenced(reader)) return warningsFor(plan, directory, emptyTally());
  const warnings = warningsFor(plan, directory, { ...tally, counts: { ...tally.counts, accepted: 1 } });
  // The tally may be an epoch behind the scan, and lack a field that was just read.
  return warnings.length === 0 ? [] : warningsFor(plan, directory, (await describeStream(caller, directory)).tally);
}
