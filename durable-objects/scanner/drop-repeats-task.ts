import { IdentityFinder, timesOfCopies } from "../../core/archive/identity-finder.ts";
import { millisecondOf } from "../../core/archive/order.ts";
import type { Rows } from "../../core/archive/rows.ts";
import { rowsWhere, sourcesOf } from "../../core/archive/rows.ts";
import type { TimeSpan } from "../../core/archive/spans.ts";
import { coarsened, hullOf, union, within } from "../../core/archive/spans.ts";
import { keyReachMs } from "../../core/dedupe/marks.ts";
import type { RequestOf } from "../../core/protocol/messages/messages.ts";
import type { DroppedRepeats } from "../../core/protocol/messages/scanner.ts";
import type { Port } from "../../runtime/port.ts";
import { PieceReader } from "./piece-reader.ts";
import { removedSpansMax, writeFiles } from "./rewrite-task.ts";

/** After this much, the other files are left for another call. */
const perCall = { readings: 2_000_000, calls: 2000 };
/** A file with fewer readings than this is as quickly read whole. */
const peekAbove = 8192;
/** A key that is used again much later, or for other times, is on a new request. */
const apartMsMax = { timed: 0, stamped: keyReachMs };

/** Writes a file anew without the readings that it repeats. If there are none, it writes nothing. */
export async function dropRepeatsTask(
  port: Port,
  { subject, others, fileReadings }: RequestOf<"scanner", "dropRepeats">,
): Promise<DroppedRepeats> {
  const reader = new PieceReader(port);
  const own: Rows[] = [];
  for await (const rows of reader.read({ segment: subject }, { span: subject.span })) own.push(rows);
  const finder = new IdentityFinder(own, apartMsMax);
  const [spans, sources] = [timesOfCopies(own, keyReachMs), new Set(sourcesOf(own.map(({ batch }) => batch)))];
  let [searched, readings] = [0, 0];
  for (; searched < others.length && readings < perCall.readings && reader.calls < perCall.calls; searched++) {
    const segment = others[searched]!;
    const span = hullOf(within(spans, segment.span));
    if (!span) continue;
    readings += segment.readings;
    await port.sleep(0);
    // Other regions' files mostly have other sources, which one cheap column shows.
    if (segment.readings > peekAbove && (await isEmpty(reader.read({ segment }, { span, sources, fields: [] }))))
      continue;
    for await (const rows of reader.read({ segment }, { span, sources })) finder.lookIn(rows);
  }

  const bySource = new Map<string, number>();
  const times: TimeSpan[] = [];
  const kept = own.map(({ batch, rows }, index) => {
    const known = finder.known[index]!;
    for (const row of rowsWhere(rows, (each) => known[each] === 1)) {
      bySource.set(batch.source(row), (bySource.get(batch.source(row)) ?? 0) + 1);
      times.push(millisecondOf(batch.times[row]!));
    }
    return { batch, rows: rowsWhere(rows, (row) => known[row] === 0) };
  });
  const segments =
    times.length === 0
      ? null
      : await writeFiles(
          port,
          kept.filter(({ rows }) => rows.length > 0),
          [subject],
          fileReadings,
        );
  return {
    segments,
    removed: times.length,
    spans: coarsened(union([], times), removedSpansMax),
    searched,
    bySource: [...bySource],
  };
}

async function isEmpty(read: AsyncIterable<Rows>): Promise<boolean> {
  for await (const { rows } of read) if (rows.length > 0) return false;
  return true;
}
