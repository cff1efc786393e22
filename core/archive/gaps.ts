import { type Rows, rowsWhere } from "./rows.ts";
import type { TimeSpan } from "./spans.ts";

const binCount = 64;
/** A gap is at least this share of the whole span, so there are at most three. */
const gapShareMin = 1 / 4;

/**
 * Divides readings wherever a long time has none, so that a few stragglers do not make a large file span years. All
 * must lie in `span`. No gap shorter than `gapMsMin` divides them.
 */
export function splitAtGaps(readings: readonly Rows[], span: TimeSpan, gapMsMin: number): (readonly Rows[])[] {
  const binMs = (span.to - span.from) / binCount;
  const emptyBinsMin = Math.max(binCount * gapShareMin, gapMsMin / binMs);
  if (emptyBinsMin >= binCount) return [readings];
  const binOf = (timeMs: number) => Math.min(binCount - 1, Math.floor((Math.floor(timeMs) - span.from) / binMs));
  const used = new Uint8Array(binCount);
  for (const { batch, rows } of readings) for (const row of rows) used[binOf(batch.times[row]!)] = 1;

  const bins = [...used.keys()].filter((bin) => used[bin]);
  const starts = bins.filter((bin, index) => index === 0 || bin - bins[index - 1]! > emptyBinsMin);
  if (starts.length <= 1) return [readings];
  return starts.map((start, index) => {
    const holds = (bin: number) => start <= bin && bin < (starts[index + 1] ?? binCount);
    return readings
      .map(({ batch, rows }) => ({ batch, rows: rowsWhere(rows, (row) => holds(binOf(batch.times[row]!))) }))
      .filter(({ rows }) => rows.length > 0);
  });
}
