import type { Batch } from "./batch.ts";
import { BatchBuilder } from "./builder.ts";
import { Row } from "./row.ts";
import { belowMs } from "./times.ts";

/**
 * A batch of just these rows (ascending, at least one), in its own exact buffer. It holds only the texts and columns
 * that the rows use, and its cost depends on the rows rather than on the size of `batch`.
 */
export function selectRows(batch: Batch, rows: Uint16Array): Uint8Array {
  const builder = new BatchBuilder();
  const loaded = new Row();
  for (const row of rows) {
    batch.load(row, loaded);
    builder.add(loaded);
  }

  // An identity may depend on the request and on earlier rows, so it is copied, never recomputed.
  const from = batch.sections;
  const { bytes, identities, nanoseconds, repeats } = builder.finish().extended({
    nanoseconds:
      from.nanoseconds !== undefined && rows.some((row) => from.nanoseconds![row] !== belowMs(from.times[row]!)),
    repeats: from.repeats !== undefined && rows.some((row) => from.repeats![row] !== 0),
  });
  for (let at = 0; at < rows.length; at++) {
    identities[2 * at] = batch.identities[2 * rows[at]!]!;
    identities[2 * at + 1] = batch.identities[2 * rows[at]! + 1]!;
    if (nanoseconds) nanoseconds[at] = from.nanoseconds![rows[at]!]!;
    if (repeats) repeats[at] = from.repeats![rows[at]!]!;
  }
  return bytes;
}
