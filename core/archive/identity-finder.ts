import type { Batch } from "../batch/batch.ts";
import { append } from "../lists.ts";
import type { Rows } from "./rows.ts";

interface Sought {
  batch: Batch;
  row: number;
  known: Uint8Array;
}

/** Looks for the readings of some batches among others, by source and identity. */
export class IdentityFinder {
  /** For each row of each batch, 1 once it has been found. A row that repeats an earlier one starts at 1. */
  readonly known: Uint8Array[] = [];
  /** By the identity's low word. */
  readonly #sought = new Map<number, Sought[]>();

  constructor(batches: readonly Batch[]) {
    for (const batch of batches) {
      const known = new Uint8Array(batch.count);
      this.known.push(known);
      for (let row = 0; row < batch.count; row++) {
        if (this.#find(batch, row)) known[row] = 1;
        else append(this.#sought, batch.identities[2 * row]! | 0, { batch, row, known });
      }
    }
  }

  lookIn({ batch, rows }: Rows): void {
    for (const row of rows) {
      const found = this.#find(batch, row);
      if (found) found.known[found.row] = 1;
    }
  }

  #find(batch: Batch, row: number): Sought | undefined {
    return this.#sought
      .get(batch.identities[2 * row]! | 0)
      ?.find(
        (sought) =>
          sought.batch.identities[2 * sought.row + 1] === batch.identities[2 * row + 1] &&
          sought.batch.source(sought.row) === batch.source(row),
      );
  }
}
