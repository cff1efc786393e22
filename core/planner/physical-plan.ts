import type { Location } from "../cost-space/network-map.ts";
import type { PlacementPolicy } from "../cost-space/placement/circuit.ts";
import type { CostSpace } from "../cost-space/space.ts";
import type { Host } from "../protocol/regions.ts";
import type { DerivedPlan } from "../sql/plan/derived/plan.ts";
import type { Row } from "../sql/plan/plan.ts";
import type { Stage } from "./stage.ts";

/** The planner's input. */
export interface PlanningProblem {
  plan: DerivedPlan;
  /** By name. A sample is the rows of a recent result; null if there has been none. */
  inputs: ReadonlyMap<string, { id: string; host: Host; sample: readonly Row[] | null }>;
  /** Where the results are read. */
  consumer: Location;
  /** The host of the query's own operator, if it has one already. */
  pinned?: Host;
  /** The join operators that are already running, and may be reused. */
  running: readonly { signature: string; operator: string; host: Host }[];
  /** A running join is reused only within this round trip of where the plan would put its own. */
  radiusMs: number;
  space: CostSpace;
  policy: PlacementPolicy;
}

/** A plan with a host for each of its operators. */
export interface Layout {
  /** The host of the query's own operator. */
  host: Host;
  /** What that operator reads: a stage for each branch, with all of the branch's terms. */
  stages: Stage[];
  /** Characters a second of the query's own results. */
  rate: number;
}

/** The layout that the planner chose. It is stored, so it is plain JSON. */
export interface PhysicalPlan extends Layout {
  description: string;
  /** Σ characters a second × round trip in ms. */
  cost: number;
  /** False if any input had no sample, so that its rate was a guess. */
  measured: boolean;
  considered: number;
  /** The best few rejected plans, cheapest first. */
  losers: { description: string; cost: number }[];
}
