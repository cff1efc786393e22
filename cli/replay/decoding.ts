import { Batch } from "../../core/batch/batch.ts";
import { decodeReadings } from "../../core/formats/decode.ts";
import { noCounts } from "../../core/protocol/parcel.ts";
import { progressOf } from "../input/inputs.ts";
import { decodeOptionsOf, type Parsing } from "../input/parsing.ts";
import { type Place, piecesOf } from "../input/pieces.ts";
import { showProgress } from "../output/terminal.ts";
import type { Job } from "./job.ts";

export interface PlacedBatch {
  batch: Batch;
  placeOf(row: number): Place;
}

/** Decodes the inputs here, as a server would. It reports the rejected readings; the others are the caller's to count. */
export async function* batchesOf({ inputs, report }: Job, parsing: Parsing): AsyncGenerator<PlacedBatch> {
  for (const input of inputs) {
    for await (const piece of piecesOf(input, parsing)) {
      const decoded = decodeReadings(piece.body, decodeOptionsOf(parsing, piece.contentType));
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
  }
}
