import type { Faults } from "../platform/faults.ts";
import type { Random } from "../platform/random.ts";
import type { ContextOptions, ScenarioContext } from "./context.ts";
import type { DerivedModel } from "./derived-model.ts";
import type { FilterModel } from "./subscriber.ts";

/** Fixes parts of a scenario, so that a test need not search the seeds for a rare event. The seed picks the rest. */
export interface ScenarioOptions extends ContextOptions {
  faults?: Faults;
  /** By method, the share of calls that arrive up to 20 s late, which is often after their callers have given up. */
  stalled?: Record<string, number>;
  /** The time from the end of the traffic to the checks. If it is set, failed checks are not retried. */
  settleMs?: number;
  rolling?: readonly [lengthS: number, everyS: number];
  derived?(random: Random, stream: string): DerivedModel;
  /** Adds a subscriber to raw readings with this filter, from the start of the run. */
  filter?: FilterModel;
  /** Adds a query of counters and held values. */
  series?: boolean;
  /** How many times readings are deleted. */
  deletions?: number;
  /** How many times, at most, a host is cut off. */
  cuts?: number;
  /** Replaces the random network partitions. It must reconnect every host that it cuts off. */
  cutHosts?(context: ScenarioContext): Promise<void>;
}
