import { IdentityFinder } from "../../core/archive/identity-finder.ts";
import { sourcesOf, wholeBatch } from "../../core/archive/rows.ts";
import { spanHolding, type TimeSpan, within } from "../../core/archive/spans.ts";
import { Batch } from "../../core/batch/batch.ts";
import { firstIndex } from "../../core/lists.ts";
import type { ScanPlan } from "../../core/protocol/data/archive.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import type { Caller } from "../../runtime/port.ts";
import { ScanMeter } from "./scan-meter.ts";
import { runTasks } from "./tasks.ts";

/**
 * For each row of each batch, 1 if the plan or an earlier row has a reading of that source and identity. Throws a
 * `Failure`.
 */
export async function recognise(
  caller: Caller,
  directory: Directory,
  plan: ScanPlan,
  batches: Uint8Array[],
): Promise<Uint8Array[]> {
  const opened = batches.map((bytes) => new Batch(bytes));
  const { known } = new IdentityFinder(opened.map(wholeBatch));
  const sources = sourcesOf(opened);
  // An identity that comes from a request's key says nothing of the reading's time.
  const byContent = directory.settings.dedupe !== false && opened.every(({ stamped }) => !stamped.includes(1));
  const searched = byContent ? narrowedToTimes(plan, opened) : plan;
  await runTasks({ caller, directory, meter: new ScanMeter() }, searched, {
    order: "asc",
    bounds: () => ({ span: searched.span, sources }),
    call: (scanner, task, deadlineMs) => caller.call("scanner", scanner, "recognise", { ...task, batches }, deadlineMs),
    merge(answer) {
      for (const [index, flags] of answer.known.entries())
        for (let row = 0; row < flags.length; row++) known[index]![row]! |= flags[row]!;
    },
  });
  return known;
}

function narrowedToTimes(plan: ScanPlan, batches: Batch[]): ScanPlan {
  const times = batches.flatMap((batch) => [...batch.times]).sort((left, right) => left - right);
  const holdsOne = ({ from, to }: TimeSpan) => (times[firstIndex(times, (time) => time >= from)] ?? to) < to;
  const hull = spanHolding({ oldest: times[0] ?? 1, newest: times.at(-1) ?? 0 });
  const [span = { from: 0, to: 0 }] = within(hull ? [hull] : [], plan.span);
  return { ...plan, span, segments: plan.segments.filter((segment) => holdsOne(segment.span)) };
}
