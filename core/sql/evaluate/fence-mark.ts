import type { Expression } from "../parse/expression.ts";

/*
 * A fence (a token's `where`) never reads text as a number: `tenant = 7` must not match tenant "07". It reaches leaves
 * and matchers as part of a query's text, so it is marked there, by a NULLIF that changes no condition. The mark
 * becomes part of every key by which folds and views are shared, and the text stays valid for the previous release.
 */
const mark = "no numbers in quotes";

/** `condition` must parse alone, so that it cannot escape its brackets. The line break ends a trailing comment. */
export function markAsFence(condition: string): string {
  return `NULLIF(${condition}\n, '${mark}')`;
}

/** The condition inside, if `markAsFence` wrote this expression. */
export function fencedCondition(expression: Expression): Expression | undefined {
  if (expression.kind !== "call" || expression.name !== "NULLIF") return undefined;
  const [condition, second] = expression.operands;
  return second!.kind === "literal" && second!.value === mark ? condition : undefined;
}
