import type { ReadOptions } from "../../cluster/archive/files/parquet.ts";
import { fieldsIn } from "../../core/archive/pruning.ts";
import type { Rows } from "../../core/archive/rows.ts";
import type { TimeSpan } from "../../core/archive/spans.ts";
import { sizes } from "../../core/protocol/limits.ts";
import type { Task, TaskReport } from "../../core/protocol/messages/scanner.ts";
import type { Plan } from "../../core/sql/plan/plan.ts";
import type { Port } from "../../runtime/port.ts";
import { Pacer } from "./pacer.ts";
import { PieceReader, select } from "./piece-reader.ts";

/** One call ends after about three seconds of work. The platform allows it 30, and 10,000 calls of its own. */
const stepsPerCallMax = 300_000_000;
const callsPerCallMax = 2000;
/** A look-up of attributes may have the rendezvous read a whole table. */
const lookUpsPerCallMax = 16;

/** What is done with a task's readings. */
export interface Consumer extends Pick<ReadOptions, "fields" | "fleeting"> {
  /** Says what each reading costs. */
  plan: Plan;
  /** The part of the task's span that is still wanted. It may only shrink. */
  span(): TimeSpan;
  add(rows: Rows): void;
  /** Whether the rest must wait for another call. */
  isFull?(): boolean;
}

/** Gives a consumer a task's readings, until they end or one call should do no more. */
export async function runTask(port: Port, task: Task, consumer: Consumer): Promise<TaskReport> {
  const reader = new PieceReader(port, task);
  const pacer = new Pacer(port, consumer.plan, task.background);
  // Background tasks may have to take turns, and the last must still meet its deadline.
  const stepsMax = stepsPerCallMax / (task.background ? sizes.fanOut : 1);
  const sources = task.sources && new Set(task.sources);
  const { fields, fleeting } = consumer;
  const attributes = reader.attributes(task.attributes, fields ?? fieldsIn([consumer.plan.where]));
  let [readings, steps] = [0, 0];
  const report = (rest: Task["pieces"]) => ({ readings, steps, bytes: reader.bytes, rest });

  for (const [index, piece] of task.pieces.entries()) {
    if (reader.calls > callsPerCallMax) return report(task.pieces.slice(index));
    const { span, readings: skipped } = piece.resume ?? { span: consumer.span(), readings: 0 };
    let passed = skipped;
    const unread = skipping(reader.read(piece, { span, sources, fields, fleeting }), skipped);
    // A log has many small batches, whose sources are looked up together. A Parquet file's may not outlast the next.
    const aheadReadings = "segment" in piece && piece.segment.form === "parquet" ? 0 : sizes.batchReadings;
    for await (const { batch, rows } of attributes?.joinAll(unread, aheadReadings) ?? unread) {
      for await (const chunk of pacer.chunks({ batch, rows })) {
        steps += chunk.steps;
        if (steps > task.stepsMax) return report([]);
        const wanted = consumer.span();
        const narrowed = wanted.from !== span.from || wanted.to !== span.to;
        consumer.add(narrowed ? { batch, rows: select(chunk, { span: wanted }) } : chunk);
        readings += chunk.rows.length;
        passed += chunk.rows.length;
        if (pacer.steps > stepsMax || reader.lookUps > lookUpsPerCallMax || consumer.isFull?.())
          return report([{ ...piece, resume: { span, readings: passed } }, ...task.pieces.slice(index + 1)]);
      }
    }
  }
  return report([]);
}

async function* skipping(parts: AsyncIterable<Rows>, readings: number): AsyncGenerator<Rows> {
  let left = readings;
  for await (const { batch, rows } of parts) {
    if (left < rows.length) yield { batch, rows: rows.subarray(left) };
    left = Math.max(0, left - rows.length);
  }
}
