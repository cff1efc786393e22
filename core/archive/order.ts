import type { Order } from "../protocol/messages/scanner.ts";
import type { TimeSpan } from "./spans.ts";

/* Spans as a scan meets them: from the oldest time on, or from the newest back. */

export const isEmpty = ({ from, to }: TimeSpan) => from >= to;
export const startOf = ({ from, to }: TimeSpan, order: Order) => (order === "asc" ? from : to);
export const endOf = ({ from, to }: TimeSpan, order: Order) => (order === "asc" ? to : from);

/** 1 or -1. Times multiplied by it rise as the scan goes on. */
export const signOf = (order: Order) => (order === "asc" ? 1 : -1);

const clamped = ({ from, to }: TimeSpan, timeMs: number) => Math.max(from, Math.min(to, timeMs));

/** The part of a span that comes before a time. */
export function until(span: TimeSpan, timeMs: number, order: Order): TimeSpan {
  const edge = clamped(span, timeMs);
  return order === "asc" ? { from: span.from, to: edge } : { from: edge, to: span.to };
}

/** The part of a span that `until` leaves. */
export const since = (span: TimeSpan, timeMs: number, order: Order) =>
  until(span, timeMs, order === "asc" ? "desc" : "asc");

/** The whole millisecond that holds a time. */
export const millisecondOf = (timeMs: number): TimeSpan => ({ from: Math.floor(timeMs), to: Math.floor(timeMs) + 1 });

/** A sorted copy, by where the scan meets each. */
export function inOrder<Item extends { span: TimeSpan }>(items: readonly Item[], order: Order): Item[] {
  return items.toSorted((left, right) => signOf(order) * (startOf(left.span, order) - startOf(right.span, order)));
}
