import type { Expression } from "../parse/expression.ts";

/*
 * A token's `where` never reads text as a number: `tenant = 7` must not open tenant "07". It reaches leaves and matchers
 * as part of a query's text, so it is marked there. The mark is a NULLIF that changes no condition. That makes it part of
 * every key by which folds and views are shared, and keeps the text valid for objects that still run the last release.
 */
const mark = "no numbers in quotes";

/** `condition` must parse alone, so that it cannot leave its brackets. The line break ends a last comment. */
export function markAsFence(condition: string): string {
  return `NULLIF(${condition}\n, '${mark}')`;
}

/** The condition inside, if this is what `fenceSql` wrote. */
export function fencedCondition(expression: Expression): Expression | undefined {
  if (expression.kind !== "call" || expression.name !== "NULLIF") return undefined;
  const [condition, second] = expression.operands;
  return second!.kind === "literal" && second!.value === mark ? condition : undefined;
}
