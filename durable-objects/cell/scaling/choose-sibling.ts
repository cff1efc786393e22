import { mostComplementary } from "../../../core/adaptation/clustering.ts";
import { meanLoad } from "../../../core/adaptation/triggers.ts";
import { sizes } from "../../../core/protocol/limits.ts";
import type { Directory } from "../../../core/protocol/metadata/directory.ts";
import { cellName } from "../../../core/protocol/names.ts";
import { inShares, type Load } from "../../../core/tree/load.ts";
import type { TreeCell } from "../../../core/tree/tree.ts";
import type { Port } from "../../../runtime/port.ts";
import { withPromptDeadline } from "../../../runtime/time-budget.ts";

/** The epochs between a cell's checks on whether it should merge or move. */
export const mergeCheckEpochs = 8;

/**
 * Asks a few `candidates` for their load, and picks one to merge with. A cell with no load at all adds none, so it
 * picks the lightest however busy that is. This is how an idle tree contracts.
 */
export async function chooseSibling(
  port: Port,
  { incarnation }: Directory,
  own: Float64Array,
  candidates: TreeCell[],
  loadOf: (load: Load) => Float64Array,
): Promise<{ into: number; reason: string } | undefined> {
  const shuffled = candidates
    .map((cell) => ({ cell, order: port.random() }))
    .sort((left, right) => left.order - right.order);
  const asked = shuffled.slice(0, sizes.fanOut).map(async ({ cell }) => {
    const reply = await withPromptDeadline(port).call("cell", cellName(incarnation, cell), "status", {});
    return reply.ok ? [{ id: cell.id, series: loadOf(reply.load) }] : [];
  });
  const siblings = (await Promise.all(asked)).flat();
  if (own.every((share) => share === 0)) {
    const [lightest] = siblings.sort((left, right) => meanLoad(left.series) - meanLoad(right.series));
    return lightest && { into: lightest.id, reason: "It had been idle" };
  }
  const histories = siblings.map(({ series }) => series);
  const best = siblings[mostComplementary(own, histories) ?? -1];
  if (!best) return undefined;
  const together = inShares(meanLoad(own) + meanLoad(best.series));
  return { into: best.id, reason: `Its load and a sibling's had stayed low, and together came to ${together}` };
}
