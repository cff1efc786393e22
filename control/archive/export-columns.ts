import { Failure, tooExpensive } from "../../cluster/errors.ts";
import { compareTexts } from "../../core/aggregates/order.ts";
import type { Rows } from "../../core/archive/rows.ts";
import type { FieldType } from "../../core/batch/batch.ts";
import { type Field, fieldsOf, wantedOf } from "../../core/export/readings.ts";
import { getOrCreate } from "../../core/lists.ts";
import { limits } from "../../core/protocol/limits.ts";
import { describeStream } from "../streams/streams.ts";
import type { beginRead } from "./readings.ts";
import { View } from "./view.ts";

type Read = Awaited<ReturnType<typeof beginRead>>;

/**
 * The columns of an export besides `source` and `time`: those asked for in that order, or else all by name. The stream's
 * list of fields serves if it is whole and every source is exported. Otherwise the readings are read an extra time.
 */
export async function columnsOf(read: Read): Promise<Field[]> {
  const { reader, scan } = read;
  // A fence is part of `where`.
  const isNarrowed = scan.where !== undefined || scan.sources !== undefined;
  const listed = isNarrowed ? undefined : (await describeStream(reader.caller, reader.directory)).tally.fields;
  const found = listed && listed.length < limits.fieldsListedMax ? listed : await scanFields(read);
  const sorted = found.toSorted((left, right) => compareTexts(left.name, right.name));
  if (!scan.fields) return sorted;
  const asked = new Map(scan.fields.map((name) => [name.toLowerCase(), name]));
  return [...asked].flatMap(([lower, name]) => {
    const spellings = sorted.filter((field) => field.name.toLowerCase() === lower);
    return spellings.length > 0 ? spellings : [{ name, types: [] }];
  });
}

/** It opens a view of its own, which is later than the export's and so has all its readings, and has its own budget. */
async function scanFields({ reader, span, scan }: Read): Promise<Field[]> {
  const view = await View.open(reader, span);
  view.requireComplete();
  const wanted = wantedOf(scan.fields);
  const found = new Map<string, Set<FieldType>>();
  for await (const page of view.readings(scan)) {
    for (const { name, types } of fieldsOf(page))
      if (wanted(name)) for (const type of types) getOrCreate(found, name, () => new Set()).add(type);
    if (found.size + 2 <= limits.csvColumnsMax) continue;
    const fault = `Those readings have more fields than the ${limits.csvColumnsMax} columns of an export.`;
    throw tooExpensive(`${fault} Choose some with fields, or use format=ndjson.`);
  }
  return Array.from(found, ([name, types]) => ({ name, types: [...types] }));
}

/** Passes pages on, and throws at a value that fits no column. Only a reading that came meanwhile can have one. */
export async function* fitting(pages: AsyncIterable<Rows>, columns: Field[], asked: string[] | undefined) {
  const wanted = wantedOf(asked);
  const typesByName = new Map(columns.map(({ name, types }) => [name, types]));
  const fits = ({ name, types }: Field) =>
    !wanted(name) || types.every((type) => typesByName.get(name)?.includes(type));
  for await (const page of pages) {
    if (!page.batch.fields().every(fits) && !fieldsOf(page).every(fits))
      throw new Failure(503, "unavailable", "A reading with a new field came during the export. Ask for it again.");
    yield page;
  }
}
