import { Batch } from "../../core/batch/batch.ts";
import type { EarlierRepeats } from "../../core/batch/identity.ts";
import { decodeReadings } from "../../core/formats/decode.ts";
import { noCounts } from "../../core/protocol/data/parcel.ts";
import { progressOf } from "../input/inputs.ts";
import { decodeOptionsOf, type Parsing } from "../input/parsing.ts";
import { type FileLine, piecesOf } from "../input/pieces.ts";
import { SpillingCounter } from "../input/spilling-counter.ts";
import { showProgress } from "../output/terminal.ts";
import type { Job } from "./job.ts";

export interface PlacedBatch {
  batch: Batch;
  placeOf(row: number): FileLine;
}

/**
 * Decodes the inputs locally, as a server would. It reports rejected readings, and the caller counts the others. With
 * `identify`, each reading has the identity that it would have if its input were sent whole.
 */
export async function* batchesOf(job: Job, parsing: Parsing, { identify = false } = {}): AsyncGenerator<PlacedBatch> {
  const { inputs, report } = job;
  const counter = new SpillingCounter();
  const earlierRepeats: EarlierRepeats = (words, at, _index, timeMs) => counter.count(words, at, timeMs);
  for (const input of inputs) {
    for await (const piece of piecesOf(input, parsing)) {
      const options = { ...decodeOptionsOf(parsing, piece.contentType), dedupe: identify, earlierRepeats };
      const decoded = decodeReadings(piece.body, options);
      if (!decoded.ok) {
        if (report.addUnreadable(piece, decoded)) continue;
        break;
      }
      const { rejected, problems, warnings } = decoded;
      report.add(piece, { ...noCounts(), rejected, problems, warnings });
      for (const { bytes, lines } of decoded.parts) {
        yield { batch: new Batch(bytes), placeOf: (row) => piece.placeOf(lines[row]!) };
      }
      showProgress(progressOf(inputs), "read");
    }
    counter.clear();
  }
}
