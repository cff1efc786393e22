import { sortedBytesMax } from "../../../cluster/archive/scan-readings.ts";
import { allRows } from "../../../core/multicast/shares.ts";
import type { Cut } from "../../../core/protocol/data/archive.ts";
import { readingsTopic } from "../../../core/protocol/messages/delivery.ts";
import { latestMs } from "../../../core/protocol/time.ts";
import { parseSingleInput, whereClauseOf } from "../../../core/sql/parse/parse.ts";
import { isRetired, leavesOf, type Tree } from "../../../core/tree/tree.ts";
import type { Page, PageRequest, Past } from "./past.ts";
import { openStored } from "./stored-view.ts";
import { wholeLeaf } from "./without-past.ts";

/** The stored readings that a view's SQL picks. That SQL has the token's fence in it. */
export async function* readingPages(request: PageRequest): AsyncGenerator<Page> {
  const { view, past, after } = request;
  const { reader, stored, gaps } = await openStored(request, { from: past.from, to: latestMs });
  yield* gaps;
  const { tree } = reader.directory;
  const unlisted = unlistedLeaves(tree, past);
  const where = whereClauseOf(view.sql, parseSingleInput(view.sql, String)).condition;
  for await (const page of stored.readings({ order: "asc", where, after: after || undefined })) {
    const { batch, rows, cut } = page;
    if (rows.length === 0) continue;
    const heading = { origin: "", settled: 0, sequence: 0, topic: readingsTopic };
    yield {
      items: [{ ...heading, type: "readings", batch: batch.bytes, rows: allRows(batch.count) }],
      matches: [rows],
      count: rows.length,
      heldBytes: Math.min(sortedBytesMax, (stored.readingsRead * batch.bytes.length) / batch.count),
      positionOf: (index) => page.positionAfter(rows[index]!),
      source: { cut: { ...unlisted, ...cut }, nextLeaf: tree.nextId },
      scanned: past.scanned + stored.readingsRead,
    };
  }
}

/** What a cut has of the leaves that it may not list: all of one that has retired, and none of any other. */
function unlistedLeaves(tree: Tree, { stretches }: Past): Cut {
  const retired = stretches.flatMap(({ cut }) => Object.keys(cut).map(Number)).filter((id) => isRetired(tree, id));
  // A standby that takes over keeps its id.
  const others = leavesOf(tree).flatMap((leaf) => [leaf, ...(leaf.replicas ?? [])]);
  return Object.fromEntries([...retired.map((id) => [id, wholeLeaf]), ...others.map(({ id }) => [id, 0])]);
}
