import { fieldsIn } from "../../../core/archive/pruning.ts";
import { conditionPlan } from "../../../core/archive/scan-sql.ts";
import { Batch } from "../../../core/batch/batch.ts";
import { BatchBuilder } from "../../../core/batch/builder.ts";
import { Cell, Row } from "../../../core/batch/row.ts";
import type { Selection } from "../../../core/protocol/data/archive.ts";
import type { SourceRecord } from "../../../core/protocol/data/sources.ts";
import { countsChange } from "../../../core/protocol/data/sources.ts";

/**
 * The changes that blank the last readings which a deletion has picked. Their times stay, since dedupe relies on them.
 * A reading that was cut to size is blanked if it lacks a field that the condition names.
 */
export function blankingChanges(records: Iterable<SourceRecord>, { span, sources, where }: Selection): SourceRecord[] {
  const condition = conditionPlan(where);
  const tested = fieldsIn([condition.where]).map((name) => name.toLowerCase());
  const named = sources && new Set(sources);
  const changes: SourceRecord[] = [];
  for (const { id, slot, lastReading } of records) {
    if (!lastReading || lastReading.deleted || named?.has(id) === false) continue;
    const { time, fields, cut } = lastReading;
    if (time < span.from || time >= span.to) continue;
    const isUnknown = cut && tested.some((wanted) => !fields.some(([name]) => name.toLowerCase() === wanted));
    if (
      where !== undefined &&
      !isUnknown &&
      condition.matching(batchOf(id, lastReading), Uint16Array.of(0)).length === 0
    )
      continue;
    const blank = { time, fields: [], deleted: true as const };
    changes.push({ ...countsChange(id, slot, {}), lastReading: blank });
  }
  return changes;
}

function batchOf(source: string, { time, fields }: NonNullable<SourceRecord["lastReading"]>): Batch {
  const row = new Row();
  row.source.write(source);
  row.timeMs = time;
  for (const [name, value] of fields) {
    const cell = new Cell(name);
    cell.set(value);
    row.cells.push(cell);
  }
  const builder = new BatchBuilder();
  builder.add(row);
  return new Batch(builder.finish().bytes);
}
