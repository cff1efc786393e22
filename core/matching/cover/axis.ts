import type { Batch, Column } from "../../batch/batch.ts";
import { numberIn } from "../../protocol/data/quoted-numbers.ts";
import { columnOf } from "../../sql/evaluate/cursor.ts";
import { keyOf } from "../index/index-path.ts";
import { intersect, isRange, leastValue, range, type Span } from "./spans.ts";

// Each field is an axis, on which a reading has one position. A number in quotes lies at that number, so `t > 30` is
// one range for numbers with and without quotes. A test of text must therefore also cover the numbers it spells.

/** Each row's position on a field's axis. */
export function axisOf(batch: Batch, field: string): Column {
  return columnOf(batch, field, true);
}

/** A number in quotes starts with a space, a sign, a point or a digit. */
const numeralTexts = range("\t", ":");

/** The positions on the axis of readings whose field has a value in these spans. */
export function axisSpansOf(field: string, spans: readonly Span[]): readonly Span[] {
  return field === "source" ? spans : spans.flatMap((span) => [span, ...numbersSpeltIn(span)]);
}

function numbersSpeltIn(span: Span): Span[] {
  if (!isRange(span)) {
    const number = typeof span === "string" ? numberIn(span) : undefined;
    return number === undefined ? [] : [number];
  }
  const prefix = String(keyOf(span)?.value ?? "");
  const couldStartNumber = /^[+-]?[\d.]*(e[+-]?\d*)?$/i.test(prefix.trim());
  return couldStartNumber && intersect([span], numeralTexts).length > 0 ? range(leastValue, "") : [];
}
