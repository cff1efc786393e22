import { timesOfCopies } from "../../../core/archive/identity-finder.ts";
import { sourcesOf, wholeBatch } from "../../../core/archive/rows.ts";
import { hullOf } from "../../../core/archive/spans.ts";
import { Batch } from "../../../core/batch/batch.ts";
import type { Cut, ScanPlan, Segment } from "../../../core/protocol/data/archive.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { Files } from "./files.ts";
import { mayHoldSources } from "./indexed-file.ts";

const segmentsPerPlan = 256;

/**
 * At least one plan. Together they hold every reading of the cut that could be the same as a row of these batches.
 * They may be taken one by one while leaves index more: the first has all the logs that were in no segment.
 */
export function* plansToSearch({ index, ranges }: Files, cut: Cut, given: Uint8Array[]): Generator<ScanPlan> {
  const batches = given.map((bytes) => new Batch(bytes));
  const [spans, sources] = [
    timesOfCopies(batches.map(wholeBatch), limits.idempotencyMs + limits.futureMsMax),
    sourcesOf(batches),
  ];
  const plan = { ...ranges.beyond(cut), span: hullOf(spans) ?? { from: 0, to: 0 } };
  const seen = new Set<number>();
  let segments: Segment[] = [];
  for (const span of spans) {
    for (const { segment, serial } of index.overlapping(span)) {
      if (seen.has(serial) || !mayHoldSources(segment, sources)) continue;
      seen.add(serial);
      if (segments.length === segmentsPerPlan) {
        yield { ...plan, segments };
        [plan.logs, segments] = [[], []];
      }
      segments.push(segment);
    }
  }
  yield { ...plan, segments };
}
