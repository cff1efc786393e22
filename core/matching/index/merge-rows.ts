/** Zero between calls. A batch numbers its rows in 16 bits. */
const seen = new Uint8Array(2 ** 16);

/** The rows of some ascending lists, ascending and each once. A lone list is returned as it is. */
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
