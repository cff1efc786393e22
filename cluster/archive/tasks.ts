import { inOrder } from "../../core/archive/order.ts";
import type { Bounds } from "../../core/archive/pruning.ts";
import { overlap, type TimeSpan } from "../../core/archive/spans.ts";
import type { ScanPlan } from "../../core/protocol/data/archive.ts";
import { sizes } from "../../core/protocol/limits.ts";
import type { Refusal } from "../../core/protocol/messages/reply.ts";
import type { Failed, Order, Piece, Task, TaskReport } from "../../core/protocol/messages/scanner.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { cellName } from "../../core/protocol/names.ts";
import { cellOf } from "../../core/tree/tree.ts";
import type { Caller } from "../../runtime/port.ts";
import type { ScanMeter } from "./scan-meter.ts";
import { askScanner } from "./scanners.ts";

/** Each piece costs its scanner some calls, one after another. */
const piecesPerTaskMax = 32;

/** What all the work of one scan shares. */
export interface ScanContext {
  caller: Caller;
  directory: Directory;
  meter: ScanMeter;
  /** As in a `Task`. */
  background?: boolean;
}

export interface Job<Answer> {
  order: Order;
  /** What is still wanted. Its span may shrink as answers come. */
  bounds(): Bounds;
  call(scanner: string, task: Task, deadlineMs: number): Promise<Answer | Refusal | Failed>;
  /** Gets each answer once, in any order. */
  merge(answer: Answer, task: Task): void;
}

/** Has scanners read a plan, a few tasks at a time. The first failure is thrown, and no task starts after it. */
export async function runTasks<Answer extends { ok: true } & TaskReport>(
  { caller, directory, meter, background }: ScanContext,
  plan: ScanPlan,
  job: Job<Answer>,
): Promise<void> {
  const { taskReadings } = caller.tunables;
  const waiting = piecesOf(directory, plan, job.order, taskReadings);
  let failed = false;
  const work = async () => {
    while (!failed) {
      const bounds = job.bounds();
      const pieces = takePieces(waiting, bounds.span, taskReadings);
      if (pieces.length === 0) return;
      const { version: directoryVersion, attributes } = directory;
      const task = { ...bounds, pieces, directoryVersion, attributes, stepsMax: meter.left.steps, background };
      meter.countCall();
      const answer = await askScanner(caller, directory, "reading", (name, deadlineMs) =>
        job.call(name, task, deadlineMs),
      );
      meter.spend(answer);
      job.merge(answer, task);
      waiting.unshift(...answer.rest);
    }
  };
  await Promise.all(Array.from({ length: sizes.fanOut }, work)).catch((error) => {
    failed = true;
    throw error;
  });
}

/** Segments come in the scan's order, so that a job which narrows its span can skip the last. */
function piecesOf({ incarnation, tree }: Directory, plan: ScanPlan, order: Order, readingsMax: number): Piece[] {
  const pieces: Piece[] = inOrder(plan.segments, order).map((segment) => ({ segment }));
  for (const { leaf, after, through } of plan.logs) {
    const cell = cellOf(tree, leaf);
    for (let start = after; start < through; start += readingsMax) {
      const log = { leaf, after: start, through: Math.min(through, start + readingsMax) };
      pieces.push({ log, cell: cell ? cellName(incarnation, cell) : null });
    }
  }
  return pieces;
}

/** Removes the next task's pieces from the list, and any before them that have nothing in the span. */
function takePieces(waiting: Piece[], span: TimeSpan, readingsMax: number): Piece[] {
  const pieces: Piece[] = [];
  for (let readings = 0; span.from < span.to && waiting.length > 0 && pieces.length < piecesPerTaskMax; ) {
    const piece = waiting[0]!;
    if (!("segment" in piece) || overlap(piece.segment.span, span)) {
      readings += "segment" in piece ? piece.segment.readings : piece.log.through - piece.log.after;
      if (readings > readingsMax && pieces.length > 0) break;
      pieces.push(piece);
    }
    waiting.shift();
  }
  return pieces;
}
