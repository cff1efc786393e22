import { append } from "../../lists.ts";
import { intersect, type Span, unite } from "./spans.ts";

/** The readings that meet every term. Terms are sorted by field, one per field. An empty box holds every reading. */
export type Box = Term[];

export interface Term {
  /** As written: a reading may hold `temp` and `Temp` with different values, so those are two axes. */
  field: string;
  /** Sorted, free of overlaps, and at least one. A whole IN list is one term. */
  spans: Span[];
}

/** Past either limit, boxes are replaced by their hull, whose size is proportional to that of the SQL. */
export const boxesMax = 32;
const spansMax = 4096;

export function everything(): Box[] {
  return [[]];
}

/** The readings whose field lies in any of the spans. */
export function within(field: string, spans: readonly Span[]): Box[] {
  return spans.length === 0 ? [] : [[{ field, spans: unite(spans) }]];
}

/** A cover of the union of the covers. It may hold more. */
export function anyOf(covers: readonly Box[][]): Box[] {
  const boxes = covers.flat();
  if (boxes.some((box) => box.length === 0)) return everything();
  const lone = [...byField(boxes.filter((box) => box.length === 1)).values()].map((terms) => [joined(terms)]);
  const cover = [...lone, ...boxes.filter((box) => box.length > 1)];
  return cover.length > boxesMax ? hull(cover) : cover;
}

/** A cover of the intersection of one or more covers. It may hold more. */
export function allOf(covers: readonly Box[][]): Box[] {
  if (covers.length === 1) return covers[0]!;
  const middle = covers.length >> 1;
  let [fewer, more] = [allOf(covers.slice(0, middle)), allOf(covers.slice(middle))];
  if (fewer.length > more.length) [fewer, more] = [more, fewer];
  if (isTooLarge(fewer, more)) fewer = hull(fewer);
  if (isTooLarge(fewer, more)) more = hull(more);
  return fewer.flatMap((left) => more.flatMap((right) => overlap(left, right)));
}

export function termOn(box: Box, field: string): Term | undefined {
  return box.find((term) => term.field === field);
}

export function compareFields(left: Term, right: Term): number {
  return left.field < right.field ? -1 : 1;
}

/** Whether crossing two covers could pass a limit. */
function isTooLarge(left: Box[], right: Box[]): boolean {
  const spanCount = (cover: Box[]) => cover.flat().reduce((count, { spans }) => count + spans.length, 0);
  if (left.length * right.length <= 1) return false;
  return (
    left.length * right.length > boxesMax || spanCount(left) * right.length + spanCount(right) * left.length > spansMax
  );
}

function overlap(left: Box, right: Box): Box[] {
  const box = [...byField([left, right]).values()].map(([first, second]) =>
    second ? { field: second.field, spans: intersect(first!.spans, second.spans) } : first!,
  );
  return box.every(({ spans }) => spans.length > 0) ? [box.sort(compareFields)] : [];
}

/** The least box that holds all of these. */
function hull(boxes: Box[]): Box[] {
  const common = [...byField(boxes).values()].filter((terms) => terms.length === boxes.length);
  return [common.map(joined)];
}

function joined(terms: readonly Term[]): Term {
  return { field: terms[0]!.field, spans: unite(terms.flatMap(({ spans }) => spans)) };
}

function byField(boxes: readonly Box[]): Map<string, Term[]> {
  const terms = new Map<string, Term[]>();
  for (const term of boxes.flat()) append(terms, term.field, term);
  return terms;
}
