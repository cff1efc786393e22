import { hullOf, type Spans, type TimeSpan, union } from "../../../core/archive/spans.ts";
import type { Probe } from "../../../core/protocol/messages/attributes.ts";

/**
 * When the sources that a version changes have readings, so that a new sensor's attributes revise no years before it.
 * A scan finds the times of those that had been applied when this was made, and each later parcel adds its own. It is
 * only in memory: without it, all the times that the change covers are revised.
 */
export class ConcernedTimes {
  readonly version: number;
  readonly probe: Probe;
  readonly #unseen: Spans;
  #scanned: Spans | undefined;
  #since: TimeSpan | null = null;

  /** `unseen` are the times of which the scan will say nothing. */
  constructor(version: number, probe: Probe, unseen: Spans) {
    this.version = version;
    this.probe = probe;
    this.#unseen = unseen;
  }

  /** Undefined until the scan has ended. */
  get spans(): Spans | undefined {
    return this.#scanned && union(this.#scanned, [...this.#unseen, ...(this.#since ? [this.#since] : [])]);
  }

  parcelApplied(times: TimeSpan | null): void {
    this.#since = hullOf([this.#since, times]);
  }

  scanEnded(spans: Spans): void {
    this.#scanned = spans;
  }
}
