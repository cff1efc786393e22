import type { Batch, Column } from "../../batch/batch.ts";
import { numberIn } from "../../protocol/data/quoted-numbers.ts";
import { columnOf } from "../../sql/evaluate/cursor.ts";
import { keyOf } from "../index/index-path.ts";
import { intersect, isRange, leastValue, range, type Span } from "./spans.ts";

// A reading has one place along each field. A number in quotes lies at that number, so `t > 30` is one range for
// numbers with quotes and without. In return, a test of text has to cover the numbers that its texts spell.

/** Each row's place along a field. */
export function axisOf(batch: Batch, field: string): Column {
  return columnOf(batch, field, true);
}

/** A number in quotes starts with a space, a sign, a point or a digit. */
const numeralTexts = range("\t", ":");

/** The places of the readings whose field has a value in these spans. */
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
