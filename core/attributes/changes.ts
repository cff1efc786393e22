import { fieldsIn } from "../archive/pruning.ts";
import { allTime, type Spans, union } from "../archive/spans.ts";
import { addTally, emptyTally, type Tally } from "../protocol/data/parcel.ts";
import type { AttributesVersion } from "../protocol/metadata/attributes.ts";
import { operandsOf } from "../sql/plan/measure.ts";
import type { AggregatePlan } from "../sql/plan/plan.ts";
import { keyOf } from "./history.ts";

/** The fields that a plan reads of each reading. */
export function fieldsFolded({ where, groupBy, measures }: AggregatePlan): string[] {
  return fieldsIn([where, ...groupBy, ...operandsOf(measures)]);
}

/** The times at which a plan may fold a reading differently under the two versions. */
export function timesChanged(
  plan: AggregatePlan,
  before: AttributesVersion | undefined,
  after: AttributesVersion,
): Spans {
  const since = before?.version ?? 0;
  const spans = fieldsFolded(plan).flatMap((name) => {
    const [old, field] = [before, after].map((each) => each?.fields.find((it) => keyOf(it.name) === keyOf(name)));
    if (!field) return old ? [allTime] : [];
    // A field says only what its last change covered.
    return field.changedIn <= since ? [] : [field.changedIn === since + 1 ? field.changed : allTime];
  });
  return union([], spans);
}

/** A tally that lists the attributes among its fields. */
export function withAttributes(tally: Tally, attributes: AttributesVersion | undefined): Tally {
  if (!attributes) return tally;
  const total = emptyTally();
  addTally(total, tally);
  addTally(total, { ...emptyTally(), fields: attributes.fields });
  return total;
}
