import stringWidth from "string-width";
import type { Json } from "../../core/sql/plan/plan.ts";
import { escapeControls } from "./text.ts";

const exactDigitsMax = 10;

/** Aligned lines under a header. Numbers are right-aligned. */
export function table(names: readonly string[], rows: readonly (readonly Json[])[]): string[] {
  const columns = names.map((name, index) =>
    column(
      name,
      rows.map((row) => row[index] ?? null),
    ),
  );
  return Array.from({ length: rows.length + 1 }, (_, line) =>
    columns
      .map((cells) => cells[line])
      .join("  ")
      .trimEnd(),
  );
}

/** A line for each fact that has a value, with the values aligned. */
export function keyValueLines(values: Record<string, string | number | null | undefined>): string[] {
  const given = Object.entries(values).filter(([, value]) => value != null && value !== "");
  const width = Math.max(...given.map(([name]) => name.length));
  return given.map(([name, value]) => `${name.padEnd(width)}  ${value}`);
}

/** Joins the parts that are not empty, with a blank line between them. */
export function sections(...parts: string[][]): string[] {
  return parts.flatMap((lines) => (lines.length > 0 ? ["", ...lines] : [])).slice(1);
}

function column(name: string, values: Json[]): string[] {
  const numbers = values.filter((value) => typeof value === "number");
  const spell = numbers.every(isShort) ? withoutNoise : rounded;
  const texts = values.map((value) => (typeof value === "number" ? spell(value) : spelled(value)));
  const cells = [name, ...texts].map(escapeControls);
  const width = cells.reduce((widest, cell) => Math.max(widest, stringWidth(cell)), 0);
  return cells.map((cell) => {
    const padding = " ".repeat(width - stringWidth(cell));
    return numbers.length > 0 ? padding + cell : cell + padding;
  });
}

function spelled(value: Json): string {
  if (value === null) return "NULL";
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** A column of short numbers, such as latitudes, is shown exactly. Any other, such as of quotients, is rounded. */
function isShort(number: number): boolean {
  return Number.isInteger(number) || Number(number.toPrecision(exactDigitsMax)) === Number(withoutNoise(number));
}

/** 0.3 for 0.30000000000000004. */
function withoutNoise(number: number): string {
  return String(Number.isInteger(number) ? number : Number(number.toPrecision(14)));
}

function rounded(number: number): string {
  return Math.abs(number) >= 1 || number === 0 ? number.toFixed(2) : number.toPrecision(3);
}
