import { evaluator } from "../evaluate/evaluate.ts";
import { isWindowStart } from "../evaluate/operations/time/time-operations.ts";
import { type Expression, find } from "../parse/expression.ts";
import type { Fill } from "../parse/statement.ts";
import { type AggregatePlan, type Row, setColumn } from "./plan.ts";

/* What filling a gap needs to know of the columns of SQL that groups by a bucket of time. */

/** How a column is filled if `locf` or `interpolate` goes around it. */
export function ownFillOf(written: Expression): Fill | undefined {
  return written.kind === "call" && written.name.startsWith("FILL ") ? (written.name.slice(5) as Fill) : undefined;
}

/** Builds a function that gives a row the values which follow from its window's start alone. It changes that row. */
export function startStamper({ columns, outputs }: Pick<AggregatePlan, "columns" | "outputs">) {
  const varies = ({ kind }: Expression) => kind === "reference" || kind === "slot" || kind === "aggregate";
  const stamps = outputs.flatMap(({ written }, index) =>
    find(written, isWindowStart) && !find(written, varies)
      ? [{ name: columns[index]!, evaluate: evaluator(written) }]
      : [],
  );
  return (row: Row, start: number): Row => {
    for (const { name, evaluate } of stamps) setColumn(row, name, evaluate({ start, at: () => null }));
    return row;
  };
}
