import type { Expression } from "../parse/expression.ts";
import type { Fill } from "../parse/statement.ts";

/* What filling a gap needs to know of the columns of SQL that groups by a bucket of time. */

/** How a column is filled if `locf` or `interpolate` goes around it. */
export function ownFillOf(written: Expression): Fill | undefined {
  return written.kind === "call" && written.name.startsWith("FILL ") ? (written.name.slice(5) as Fill) : undefined;
}
