import type { Value } from "../../protocol/data/reading.ts";
import { type Box, compareFields, type Term } from "../cover/boxes.ts";
import { afterPrefix, isRange, type Span, startOf } from "../cover/spans.ts";

/** The terms of a box by which it is indexed. Leaving a term out only adds candidates. */
export interface IndexPath<Target> {
  readonly target: Target;
  /** Terms whose every span has a key, sorted by field. */
  readonly keyed: readonly Term[];
  /** At most two terms whose spans are all numeric, sorted by field. */
  readonly ranged: readonly Term[];
}

/** What all values in a span have in common: the whole value, or the first `prefixLength` units of text. */
export interface Key {
  readonly value: Value;
  readonly prefixLength?: number;
}

const keyedMax = 8;
/** A path needs an index entry for each combination of its spans: at most this many per span of its longest term. */
const placesPerSpanMax = 8;

/** One path, or two if a term needs both kinds of index, as `t > 30 OR t IS NULL` does. */
export function indexPathsOf<Target>(box: Box, target: Target): IndexPath<Target>[] {
  const mixed = box.find(
    (term) => !isKeyed(term) && !isRanged(term) && term.spans.every((span) => isNumeric(span) || keyOf(span)),
  );
  if (!mixed) return [indexPathOf(box, target)];
  return [true, false].map((numeric) => {
    const half = { field: mixed.field, spans: mixed.spans.filter((span) => isNumeric(span) === numeric) };
    return indexPathOf(box.with(box.indexOf(mixed), half), target);
  });
}

export function keyOf(span: Span): Key | undefined {
  if (!isRange(span)) return { value: span };
  const { from, to } = span;
  if (typeof from !== "string" || typeof to !== "string") return undefined;
  let prefixLength = afterPrefix(from) === to ? from.length : 0;
  while (prefixLength < from.length && from[prefixLength] === to[prefixLength]) prefixLength++;
  return prefixLength === 0 ? undefined : { value: from.slice(0, prefixLength), prefixLength };
}

function indexPathOf<Target>(box: Box, target: Target): IndexPath<Target> {
  const keyed = box.filter(isKeyed).sort((left, right) => right.spans.length - left.spans.length);
  const ranged = box.filter((term) => !isKeyed(term) && isRanged(term));
  ranged.sort((left, right) => Number(hasClosedSpan(right)) - Number(hasClosedSpan(left)));
  const wanted = [...keyed.slice(0, keyedMax), ...ranged.slice(0, 2)];

  let room = placesPerSpanMax * Math.max(...wanted.map(({ spans }) => spans.length));
  const taken = wanted.filter(({ spans }) => {
    if (spans.length > room) return false;
    room /= spans.length;
    return true;
  });
  taken.sort(compareFields);
  // Sliced, since an array that was grown keeps spare capacity, and these are kept as long as their filter.
  const among = (terms: Term[]) => taken.filter((term) => terms.includes(term)).slice();
  return { target, keyed: among(keyed), ranged: among(ranged) };
}

function isKeyed({ spans }: Term): boolean {
  return spans.every((span) => keyOf(span) !== undefined);
}

function isRanged({ spans }: Term): boolean {
  return spans.every(isNumeric);
}

function isNumeric(span: Span): boolean {
  return typeof startOf(span) === "number" && (!isRange(span) || typeof span.to === "number" || span.to === "");
}

/** With no readings to go by, a range with two ends is taken to be narrower than a threshold. */
function hasClosedSpan({ spans }: Term): boolean {
  return spans.some((span) => !isRange(span) || (span.from !== undefined && span.to !== ""));
}
