import type { KeyRange } from "../../port.ts";

/** Past this many, neighbours are joined, and what lies between them is sent though it has not changed. */
const rangesMax = 512;

/** `ranges` are sorted and apart, and so is the result. */
export function including(ranges: KeyRange[], { from, to }: KeyRange): KeyRange[] {
  const touched = ranges.filter((range) => range.from <= to && from <= range.to);
  const [first, last] = [touched[0]?.from ?? from, touched.at(-1)?.to ?? to];
  const joined = { from: first < from ? first : from, to: last > to ? last : to };
  const all = [...ranges.filter((range) => range.to < from), joined, ...ranges.filter((range) => range.from > to)];
  if (all.length <= rangesMax) return all;
  return all.flatMap((range, index) =>
    index % 2 === 0 ? [{ from: range.from, to: (all[index + 1] ?? range).to }] : [],
  );
}

export function covers(ranges: KeyRange[], { from, to }: KeyRange): boolean {
  return ranges.some((range) => range.from <= from && to <= range.to);
}
