import type { Moves } from "../../../core/series/moves.ts";
import type { StepMeter } from "../../../core/sql/cost.ts";
import type { AggregatePlan } from "../../../core/sql/plan/plan.ts";
import type { Reader, View } from "../view.ts";

/** Aggregating SQL, and what it is evaluated with. `sql` and `plan` include the token's fence. */
export interface Aggregation {
  reader: Reader;
  view: View;
  sql: string;
  plan: AggregatePlan;
  meter: StepMeter;
  /** If given, it is added to as results are made. */
  moves?: Moves;
}
