/** The least of the values that this share of them do not exceed. */
export function quantile(values: number[], share: number): number {
  return values.toSorted((left, right) => left - right)[Math.ceil(share * values.length) - 1]!;
}

export const whole = (value: number) => Math.round(value).toLocaleString("en");

/** The median, then the least and the most. */
export function spread(values: number[], format: (value: number) => string): string {
  return `${format(quantile(values, 0.5))} (${format(Math.min(...values))}–${format(Math.max(...values))})`;
}

export const verdict = (target: string, met: boolean) => `${target}: ${met ? "met" : "MISSED"}`;

export function printTable(title: string, rows: string[][]): void {
  const widthOf = (column: number) => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  console.log(`\n${title}`);
  for (const row of rows)
    console.log(`  ${row.map((cell, column) => cell.padEnd(widthOf(column))).join("   ")}`.trimEnd());
}
