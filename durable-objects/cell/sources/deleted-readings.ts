import type { AttributeReader } from "../../../cluster/attributes/reader.ts";
import { fieldsIn } from "../../../core/archive/pruning.ts";
import { conditionPlan } from "../../../core/archive/scan-sql.ts";
import { holdsTime } from "../../../core/archive/spans.ts";
import { joinedFields } from "../../../core/attributes/joined-batch.ts";
import { onlyRow, singleReading } from "../../../core/batch/single.ts";
import type { Selection } from "../../../core/protocol/data/archive.ts";
import { doubtOf, type SourceRecord } from "../../../core/protocol/data/sources.ts";

/** Takes what a deletion has picked out of the records of sources. */
export class DeletedReadings {
  /** The fields that the deletion's condition reads. */
  readonly tested: string[];
  readonly #selection: Selection;
  readonly #condition;
  readonly #named: Set<string> | undefined;
  /** The last readings that are picked, by the slot, time and source of each. */
  readonly #picked = new Set<string>();

  constructor(selection: Selection) {
    this.#selection = selection;
    this.#condition = conditionPlan(selection.where);
    this.tested = fieldsIn([this.#condition.where]).map((name) => name.toLowerCase());
    this.#named = selection.sources && new Set(selection.sources);
  }

  /** Tests these records' last readings. One that was cut to size is picked if it lacks a field that is tested. */
  async test(records: SourceRecord[], attributes: AttributeReader | undefined): Promise<void> {
    const covered = records.filter(
      ({ id, lastReading }) => lastReading && !lastReading.deleted && this.#covers(id, lastReading.time),
    );
    const histories = attributes?.historiesOf(covered.map(({ id }) => id));
    for (const record of covered) {
      const { time, fields: sent, cut } = record.lastReading!;
      const fields = histories ? joinedFields(sent, (await histories.next()).value, time, attributes!.names) : sent;
      const isUnknown = cut && this.tested.some((wanted) => !sent.some(([name]) => name.toLowerCase() === wanted));
      const matches = () => this.#condition.matching(singleReading(record.id, time, fields), onlyRow).length > 0;
      if (this.#selection.where === undefined || isUnknown || matches()) this.#picked.add(keyOf(record));
    }
  }

  /**
   * The record without what was deleted, or the same record. A last reading's time stays, since dedupe relies on it.
   * The readings of earlier values are not known, so those in the span all go, and are then looked for in the archive.
   */
  removeFrom(record: SourceRecord): SourceRecord {
    const { id, lastReading, earlier = [] } = record;
    const lost = earlier.map(([, , time]) => time).filter((time) => this.#covers(id, time));
    const isPicked = this.#picked.has(keyOf(record));
    if (!isPicked && lost.length === 0) return record;
    const blank = { time: lastReading?.time ?? 0, fields: [], deleted: true as const };
    return {
      ...record,
      lastReading: isPicked ? blank : lastReading,
      earlier: earlier.filter(([, , time]) => !this.#covers(id, time)),
      doubt: Math.max(...lost, ...(isPicked ? [blank.time] : []), doubtOf(record) ?? Number.NEGATIVE_INFINITY),
    };
  }

  #covers(id: string, time: number): boolean {
    return this.#named?.has(id) !== false && holdsTime([this.#selection.span], time);
  }
}

const keyOf = ({ id, slot, lastReading }: SourceRecord) => `${slot} ${lastReading?.time} ${id}`;
