import type { Rows } from "../../../core/archive/rows.ts";
import type { Batch, FieldType } from "../../../core/batch/batch.ts";
import { nanosecondsOf } from "../../../core/batch/times.ts";
import { tooExpensive } from "../../errors.ts";
import { longBounds, rangeOf } from "./format/bounds.ts";
import { distinctlyNamed } from "./format/column.ts";
import { type Chunk, encodeLongs } from "./format/encode-chunk.ts";
import { Footer, magic } from "./format/footer.ts";
import { ColumnBuffer, type Routed, RowGroup, route } from "./row-group.ts";

const groupRows = 65_536;
/** The footer waits in memory, at about 50 bytes for each column of each row group. Past this, the export fails. */
const footerBytesMax = 32 * 1024 * 1024;

/**
 * Streams an export: `source`, `time` to the microsecond, and a column for each field, in the order given.
 *
 * A field of several types is a JSON column, in which 1, "1" and true stay apart. Of fields whose names differ only in
 * letter case, the later ones get a suffix: `Temp_2`. Fields that are not given are left out, but a value whose type
 * is not given throws, since its column could not hold it.
 */
export async function* exportParquet(
  fields: readonly { name: string; types: readonly FieldType[] }[],
  readings: AsyncIterable<Rows>,
): AsyncIterable<Uint8Array> {
  const fieldColumns = fields.map(({ name, types }) => ({
    name,
    kind: types.length === 1 ? types[0]! : ("json" as const),
  }));
  const footer = new Footer(
    distinctlyNamed([{ name: "source", kind: "text" }, { name: "time", kind: "microseconds" }, ...fieldColumns]),
  );
  const sources = new Float64Array(groupRows);
  const buffers = fieldColumns.map(({ kind }) => new ColumnBuffer(kind));
  const byName = new Map(fields.map(({ name }, index) => [name, buffers[index]!]));
  const routes = new WeakMap<Batch, Routed>();
  const wholeMs = new Float64Array(groupRows);
  const microseconds = new Uint16Array(groupRows);
  let group = new RowGroup(undefined, groupRows, true);

  const targetOf = (name: string, type: FieldType) => {
    const buffer = byName.get(name);
    return buffer && (buffer.kind === type || buffer.kind === "json" ? buffer : new WrongType(name, type));
  };
  const endGroup = () => {
    const times = encodeTimes(wholeMs.subarray(0, group.rowCount), microseconds);
    const chunks = [
      group.encodeSources(sources.subarray(0, group.rowCount)),
      times,
      ...buffers.map((buffer) => group.encode(buffer)),
    ];
    footer.addGroup(chunks, group.rowCount);
    if (footer.byteLength > footerBytesMax)
      throw tooExpensive("The export is too large for one Parquet file. Ask for fewer fields or a shorter range.");
    group = new RowGroup(undefined, groupRows, true);
    return chunks.map(({ bytes }) => bytes);
  };

  yield magic();
  for await (const { batch, rows } of readings) {
    const routed = routes.get(batch) ?? route(batch, targetOf);
    routes.set(batch, routed);
    for (let at = 0; at < rows.length; at++) {
      const row = rows[at]!;
      sources[group.rowCount] = group.codeOf(batch, batch.sources[row]!);
      wholeMs[group.rowCount] = Math.floor(batch.times[row]!);
      microseconds[group.rowCount] = nanosecondsOf(batch.sections, row) / 1000;
      group.add(routed, row);
      if (group.isFull) yield* endGroup();
    }
  }
  if (group.rowCount > 0) yield* endGroup();
  yield* footer.finish();
}

/** Throws only when it gets a value, since a batch may have rows that are not exported. */
class WrongType extends ColumnBuffer {
  readonly #name: string;

  constructor(name: string, type: FieldType) {
    super(type);
    this.#name = name;
  }

  override add(): void {
    throw new Error(`The field ${this.#name} has a ${this.kind}, which its column in the export cannot hold.`);
  }
}

function encodeTimes(wholeMs: Float64Array, microseconds: Uint16Array): Chunk {
  const times = new BigInt64Array(wholeMs.length);
  for (let row = 0; row < times.length; row++) times[row] = BigInt(wholeMs[row]!) * 1000n + BigInt(microseconds[row]!);
  const [least, greatest] = rangeOf(wholeMs);
  return { ...encodeLongs(times), bounds: longBounds(BigInt(least) * 1000n, BigInt(greatest) * 1000n + 999n) };
}
