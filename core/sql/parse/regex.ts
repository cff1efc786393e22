import { SqlError } from "../error.ts";
import type { Expression } from "./expression.ts";
import { call, chain, literal } from "./nodes.ts";

/* A regular expression can take unbounded time to match. So none is ever run: those that LIKE can express become LIKE. */

const alternativesMax = 64;

/** A plain or escaped character, `.`, `.*` or `.+`. */
const piece = /\\[^\p{L}\p{N}]|\.[*+]?|[^\\^$.*+?()[\]{}|]/gsuy;
const wildcards: Record<string, string> = { ".": "_", ".*": "%", ".+": "_%" };

/** `subject ~ 'source'`: whether it matches anywhere in the text. */
export function matchOf(subject: Expression, source: string, ignoresCase: boolean, offset: number): Expression {
  const body = source.replace(/^\(\?i\)/, "");
  const name = ignoresCase || body !== source ? "ILIKE" : "LIKE";
  const patterns = alternativesOf(body).map(likePatternOf);
  // Each alternative repeats the subject, so nesting them would multiply the size of the query.
  const fits = patterns.length === 1 || (subject.kind === "reference" && patterns.length <= alternativesMax);
  if (!fits || patterns.includes(undefined)) {
    const message =
      `A regular expression may have only text, ^, $, ., .* and .+, and on a field up to ${alternativesMax} ` +
      "alternatives, as in ^(a|b)$. Write LIKE 'north%', ILIKE or IN (…), joined by OR.";
    throw new SqlError("sql_unsupported", message, offset);
  }
  const tests = patterns.map((pattern) =>
    call(name, [subject, literal(pattern!, offset), literal("\\", offset)], subject.offset),
  );
  return chain(
    tests.slice(1).map(() => "OR"),
    tests,
  );
}

/** Splits `a|b`, or one group with what stands around it. */
function alternativesOf(source: string): string[] {
  const split = (text: string) => text.split(/(?<!\\)\|/);
  const [, before, group, after] = /^([^()|]*)\((?:\?:)?([^()]*)\)([^()|*+?{]*)$/.exec(source) ?? [];
  if (group === undefined || before!.endsWith("\\") || group.endsWith("\\")) return split(source);
  const members = split(group);
  return members.some((member) => /^[*+?]/.test(member)) ? [source] : members.map((member) => before + member + after);
}

function likePatternOf(source: string): string | undefined {
  const body = source.replace(/^\^/, "");
  const pieces = body.match(piece) ?? [];
  const rest = body.slice(pieces.join("").length);
  if (rest !== "" && rest !== "$") return undefined;
  const middle = pieces.map((each) => wildcards[each] ?? each.replace(/^\\/, "").replace(/[\\%_]/, "\\$&")).join("");
  return `${body === source ? "%" : ""}${middle}${rest === "" ? "%" : ""}`;
}
