import type { Aggregate } from "./aggregate.ts";
import { dominantPeriod } from "./dominant-period.ts";

/** List your own aggregates here. Nothing else is needed to use, store and test them: see docs/aggregates.md. */
export const customAggregates: readonly Aggregate[] = [dominantPeriod];
