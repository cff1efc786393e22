import { getOrCreate } from "../../../core/lists.ts";
import type { Counts } from "../../../core/protocol/data/parcel.ts";
import type { SourceRecord } from "../../../core/protocol/data/sources.ts";
import { countsChange } from "../../../core/protocol/data/sources.ts";
import type { Region } from "../../../core/protocol/regions.ts";
import { bucketOf, slotOf } from "../../../core/tree/slots.ts";

/** Gathers changes to the counts of sources. */
export class SourceCounts {
  readonly #records = new Map<string, SourceRecord>();

  get records(): SourceRecord[] {
    return [...this.#records.values()];
  }

  /** The change so far, to be added to in place. */
  of(id: string, region: Region): Counts {
    return getOrCreate(this.#records, `${region} ${id}`, () => countsChange(id, slotOf(region, bucketOf(id)), {}))
      .counts;
  }
}
