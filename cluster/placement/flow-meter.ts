import type { Flow } from "../../core/adaptation/migration.ts";
import { windowEpochs } from "../../core/adaptation/triggers.ts";
import type { Location } from "../../core/cost-space/network-map.ts";

/** Measures traffic per location and epoch. It is not stored: traffic that matters keeps the object in memory. */
export class FlowMeter {
  readonly #epochMs: () => number;
  readonly #byLocation = new Map<Location, Map<number, number>>();

  constructor(epochMs: () => number) {
    this.#epochMs = epochMs;
  }

  add(now: number, location: Location, units: number): void {
    const epoch = Math.floor(now / this.#epochMs());
    const byEpoch = this.#byLocation.get(location) ?? new Map<number, number>();
    if (!byEpoch.has(epoch) && byEpoch.size > 2 * windowEpochs) this.flows(now);
    byEpoch.set(epoch, (byEpoch.get(epoch) ?? 0) + units);
    this.#byLocation.set(location, byEpoch);
  }

  /** The rates over the last `windowEpochs` that have ended. Older epochs are dropped. */
  flows(now: number): Flow[] {
    const first = Math.floor(now / this.#epochMs()) - windowEpochs;
    const flows: Flow[] = [];
    for (const [location, byEpoch] of this.#byLocation) {
      const rates = new Float64Array(windowEpochs);
      for (const [epoch, units] of byEpoch) {
        if (epoch < first || epoch > first + windowEpochs) byEpoch.delete(epoch);
        else if (epoch < first + windowEpochs) rates[epoch - first] = (1000 * units) / this.#epochMs();
      }
      if (byEpoch.size === 0) this.#byLocation.delete(location);
      else flows.push({ location, rates });
    }
    return flows;
  }

  forget(location: Location): void {
    this.#byLocation.delete(location);
  }
}
