import { getOrCreate } from "../../../core/lists.ts";
import { noCounts } from "../../../core/protocol/data/parcel.ts";
import type { SourceRecord } from "../../../core/protocol/data/sources.ts";
import type { Region } from "../../../core/protocol/regions.ts";
import { bucketOf, slotOf } from "../../../core/tree/slots.ts";

/** Changes to source records, for readings that were counted as accepted and have turned out to be duplicates. */
export class DuplicateCorrections {
  readonly #records = new Map<string, SourceRecord>();

  get records(): SourceRecord[] {
    return [...this.#records.values()];
  }

  add(id: string, region: Region): void {
    const { counts } = this.#recordOf(id, region);
    counts.accepted--;
    counts.duplicate++;
  }

  /** For a reading that was unsure, whichever it has turned out to be. */
  settled(id: string, region: Region): void {
    const record = this.#recordOf(id, region);
    record.unsure = (record.unsure ?? 0) - 1;
  }

  #recordOf(id: string, region: Region): SourceRecord {
    return getOrCreate(this.#records, `${region} ${id}`, () => {
      const slot = slotOf(region, bucketOf(id));
      return { id, slot, lastSeen: null, lastReading: null, counts: noCounts(), lastProblem: null };
    });
  }
}
