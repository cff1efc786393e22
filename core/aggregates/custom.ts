import type { Aggregate } from "./aggregate.ts";
import { dominantPeriod } from "./dominant-period.ts";

/** Your own aggregates. Listing one here is all it takes to parse, fold, ship, store and test it: see docs/aggregates.md. */
export const customAggregates: readonly Aggregate[] = [dominantPeriod];
