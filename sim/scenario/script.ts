import type { Faults } from "../platform/faults.ts";
import type { Random } from "../platform/random.ts";
import type { Derived } from "./derived.ts";
import type { Stage, StageOptions } from "./stage.ts";
import type { Wanted } from "./subscriber.ts";

/** Fixes parts of a scenario, so that a test need not search the seeds for a rare event. The seed picks the rest. */
export interface Script extends StageOptions {
  faults?: Faults;
  /** The time from the end of the traffic to the checks. If it is set, failed checks are not retried. */
  settleMs?: number;
  rolling?: readonly [lengthS: number, everyS: number];
  derived?(random: Random, stream: string): Derived;
  /** Adds a subscriber to raw readings with this filter, from the start of the run. */
  filter?: Wanted;
  /** Replaces the random network partitions. It must reconnect every host that it cuts off. */
  weather?(stage: Stage): Promise<void>;
}
