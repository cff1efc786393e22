import type { Faults } from "../platform/faults.ts";
import type { Random } from "../platform/random.ts";
import type { Derived } from "./derived.ts";
import type { Stage, StageOptions } from "./stage.ts";
import type { Wanted } from "./subscriber.ts";

/** What a test fixes about a run, so that it need not search the seeds for a rare event. The seed picks the rest. */
export interface Script extends StageOptions {
  faults?: Faults;
  /** From the end of the traffic to the checks, which are then tried only once. */
  settleMs?: number;
  rolling?: readonly [lengthS: number, everyS: number];
  derived?(random: Random, stream: string): Derived;
  /** For one more subscriber to raw readings, who is there from the start. */
  filter?: Wanted;
  /** Runs in place of the random cuts of hosts. It must mend what it cuts. */
  weather?(stage: Stage): Promise<void>;
}
