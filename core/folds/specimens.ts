import { Batch } from "../batch/batch.ts";
import { BatchBuilder } from "../batch/builder.ts";
import { keepSpecimens } from "../batch/specimens.ts";
import { Scope } from "../sql/evaluate/cursor.ts";
import { BatchInput } from "./batch-input.ts";

/** Keeps one instance alive of each class that a fold creates for a batch, so that V8 keeps their optimised code. */
export function keepFoldSpecimens(): void {
  const cursor = new Scope().open(new Batch(new BatchBuilder().finish().bytes));
  keepSpecimens(cursor, new BatchInput(cursor, { evaluate: () => null, slot: undefined }, new Uint16Array(0)));
}
