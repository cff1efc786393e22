/** All zero between calls. A batch has at most 2^16 rows. */
const seen = new Uint8Array(2 ** 16);

/** The ascending union of some ascending lists. A single list is returned without copying. */
export function mergeRows(lists: readonly number[][]): number[] {
  if (lists.length === 1) return lists[0]!;
  const merged: number[] = [];
  for (const rows of lists) {
    for (const row of rows) {
      if (seen[row] === 0) merged.push(row);
      seen[row] = 1;
    }
  }
  for (const row of merged) seen[row] = 0;
  return merged.sort((left, right) => left - right);
}
