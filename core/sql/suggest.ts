/** Longer names get no suggestion, which bounds the work. */
const nameLengthMax = 40;

/** " Did you mean X?" for the candidate that `name` most likely misspells, or "" if none is near. */
export function suggest(name: string, candidates: Iterable<string>): string {
  if (name.length > nameLengthMax) return "";
  let meant: string | undefined;
  let editsMax = name.length <= 4 ? 1 : 2;
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - name.length) > editsMax) continue;
    const edits = editDistance(name.toLowerCase(), candidate.toLowerCase());
    if (edits > editsMax) continue;
    meant = candidate;
    editsMax = edits - 1;
  }
  return meant === undefined ? "" : ` Did you mean ${meant}?`;
}

/** The candidate that differs least from `name`, however much that is. Of equals, the first. */
export function nearest(name: string, candidates: Iterable<string>): string {
  const sought = name.slice(0, nameLengthMax).toLowerCase();
  let best = { candidate: "", edits: Number.POSITIVE_INFINITY };
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - sought.length) >= best.edits) continue;
    const edits = editDistance(sought, candidate.toLowerCase());
    if (edits < best.edits) best = { candidate, edits };
  }
  return best.candidate;
}

/** The fewest insertions, deletions, replacements and swaps of neighbours between two texts. */
function editDistance(from: string, to: string): number {
  let twoBack: number[] = [];
  let previous = Array.from({ length: to.length + 1 }, (_, index) => index);
  for (let row = 0; row < from.length; row++) {
    const current = [row + 1];
    for (let column = 0; column < to.length; column++) {
      const swapped = row > 0 && column > 0 && from[row] === to[column - 1] && from[row - 1] === to[column];
      const diagonal = swapped ? twoBack[column - 1]! + 1 : Number.POSITIVE_INFINITY;
      const replaced = previous[column]! + (from[row] === to[column] ? 0 : 1);
      current.push(Math.min(replaced, diagonal, previous[column + 1]! + 1, current[column]! + 1));
    }
    twoBack = previous;
    previous = current;
  }
  return previous[to.length]!;
}
