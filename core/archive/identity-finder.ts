import type { Batch } from "../batch/batch.ts";
import { append } from "../lists.ts";
import { never } from "../protocol/time.ts";
import type { Rows } from "./rows.ts";
import type { Spans } from "./spans.ts";
import { coarsened, union } from "./spans.ts";

const spansMax = 256;

interface Sought {
  batch: Batch;
  row: number;
  known: Uint8Array;
}

/** How far apart the times of two copies may be. An identity that comes from a request's key says nothing of them. */
type ApartMsMax = Record<"timed" | "stamped", number>;

/** Looks for the readings of some batches among others, by source and identity. */
export class IdentityFinder {
  /** For each row of each batch, 1 once it has been found. A row that repeats an earlier one starts at 1. */
  readonly known: Uint8Array[] = [];
  /** By the identity's low word. */
  readonly #sought = new Map<number, Sought[]>();

  readonly #apartMsMax: ApartMsMax;

  constructor(sought: readonly Rows[], apartMsMax: ApartMsMax = { timed: never, stamped: never }) {
    this.#apartMsMax = apartMsMax;
    for (const { batch, rows } of sought) {
      const known = new Uint8Array(batch.count);
      this.known.push(known);
      for (const row of rows) {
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
          Math.abs(sought.batch.times[sought.row]! - batch.times[row]!) <=
            this.#apartMsMax[batch.stamped[row] ? "stamped" : "timed"] &&
          sought.batch.source(sought.row) === batch.source(row),
      );
  }
}

/** Holds the times that other copies of these readings may have. One that is stamped on arrival has a new time each. */
export function timesOfCopies(readings: readonly Rows[], stampedReachMs: number): Spans {
  let spans: Spans = [];
  for (const { batch, rows } of readings) {
    const times = Array.from(rows, (row) => {
      const [time, reachMs] = [Math.floor(batch.times[row]!), batch.stamped[row] ? stampedReachMs : 0];
      return { from: time - reachMs, to: time + 1 + reachMs };
    });
    spans = coarsened(union(spans, times), spansMax);
  }
  return spans;
}
