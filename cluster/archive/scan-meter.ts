import type { Scanned } from "../../core/protocol/data/archive.ts";
import type { TaskReport } from "../../core/protocol/messages/scanner.ts";
import { tooExpensive } from "../errors.ts";

export interface Budget {
  readings: number;
  steps: number;
}

/** The platform allows an invocation 10,000 calls. The rest are for taking cuts, and for retries. */
const callsMax = 8000;
const advice = 'Narrow it with "from" and "to", or to fewer sources.';
const formatCount = (count: number) => count.toLocaleString("en-US");

/** Counts a scan's work, and throws `too_expensive` when that is past its budget. */
export class ScanMeter {
  readonly scanned: Scanned = { readings: 0, bytes: 0 };
  readonly #budget: Budget;
  #steps = 0;
  #calls = 0;

  constructor(budget: Budget = { readings: Number.POSITIVE_INFINITY, steps: Number.POSITIVE_INFINITY }) {
    this.#budget = budget;
  }

  get left(): Budget {
    return { readings: this.#budget.readings - this.scanned.readings, steps: this.#budget.steps - this.#steps };
  }

  /** Call it before each call to another object. */
  countCall(): void {
    if (++this.#calls > callsMax) throw tooExpensive(`This scan is too long for one request. ${advice}`);
  }

  spend({ readings, bytes, steps }: TaskReport): void {
    this.scanned.readings += readings;
    this.scanned.bytes += bytes;
    this.#steps += steps;
    this.require({ readings: 0, steps: 0 });
  }

  /** Throws unless this much is left. */
  require({ readings, steps }: Budget): void {
    const { left } = this;
    if (readings > left.readings)
      throw tooExpensive(`This scan would read more than ${formatCount(this.#budget.readings)} readings. ${advice}`);
    if (steps > left.steps)
      throw tooExpensive(
        `This scan would take more than ${formatCount(this.#budget.steps)} steps. ${advice} Simpler SQL also takes fewer.`,
      );
  }
}
