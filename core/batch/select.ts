import type { Batch } from "./batch.ts";
import { BatchBuilder } from "./builder.ts";
import { Row } from "./row.ts";

/**
 * The bytes of a batch of just these rows (ascending, at least one), in a buffer of its own of exactly its size.
 * It holds only the texts and columns that they use, and its cost follows them rather than the batch they came from.
 */
export function selectRows(batch: Batch, rows: Uint16Array): Uint8Array {
  const builder = new BatchBuilder();
  const loaded = new Row();
  for (const row of rows) {
    batch.load(row, loaded);
    builder.add(loaded);
  }

  // An identity may depend on the request and on the rows before it, so it is copied, never worked out again.
  const { bytes, identities } = builder.finish();
  for (let at = 0; at < rows.length; at++) {
    identities[2 * at] = batch.identities[2 * rows[at]!]!;
    identities[2 * at + 1] = batch.identities[2 * rows[at]! + 1]!;
  }
  return bytes;
}
