/** A line of a table. `met` is absent from a line that has no target. */
export interface Line {
  cells: readonly string[];
  met?: boolean;
}

/** Prints a table with a verdict after each target, and returns whether all were met. */
export function report(title: string, headings: readonly string[], lines: readonly Line[]): boolean {
  const verdictOf = (met?: boolean) => (met === undefined ? "" : met ? "met" : "MISSED");
  const rows = [[...headings, ""], ...lines.map(({ cells, met }) => [...cells, verdictOf(met)])];
  const widths = rows[0]!.map((_, column) => Math.max(...rows.map((row) => row[column]!.length)));
  const align = (cell: string, column: number) =>
    column === 0 ? cell.padEnd(widths[column]!) : cell.padStart(widths[column]!);
  console.log([title, ...rows.map((row) => row.map(align).join("  ").trimEnd()), ""].join("\n"));
  return lines.every(({ met }) => met !== false);
}

export function percent(share: number): string {
  return `${(100 * share).toFixed(1)}%`;
}

/** A count that should be zero. */
export function none(what: string, count: number): Line {
  return { cells: [what, count.toLocaleString("en"), "= 0"], met: count === 0 };
}

/** Prints how often each fault was injected and each rare branch was taken. Returns whether all seeds passed. */
export function reportSeeds(name: string, notes: Map<string, number>, count: number, failed: number): boolean {
  for (const what of [...notes.keys()].sort())
    console.log(`${notes.get(what)!.toLocaleString("en").padStart(12)}  ${what}`);
  console.log(`${name}: ${count - failed} passed, ${failed} failed`);
  return failed === 0;
}
