import type { FieldType } from "../../core/batch/batch.ts";
import type { FilterPlan } from "../../core/sql/plan/plan.ts";
import { readingLine } from "../output/results.ts";
import { print, printJson, warn } from "../output/terminal.ts";
import { batchesOf } from "./decoding.ts";
import type { Job } from "./job.ts";

/** Prints the readings that a query with no WINDOW selects, in input order. It needs no server. */
export async function filterReadings(job: Job, plan: FilterPlan): Promise<void> {
  const fields = new Map<string, FieldType[]>();
  for await (const { batch } of batchesOf(job, job.options)) {
    job.report.counts.accepted += batch.count;
    for (const { name, types } of batch.fields())
      fields.set(name, [...new Set([...(fields.get(name) ?? []), ...types])]);
    const readings = plan.select(batch, Uint16Array.from(batch.times.keys()));
    await (job.options.json ? printJson(readings) : print(readings.map(readingLine)));
  }
  if (job.report.counts.accepted > 0) warn(plan.warnings(fields));
}
