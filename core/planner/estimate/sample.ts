import { unquoted } from "../../protocol/data/quoted-numbers.ts";
import { hashText } from "../../protocol/hash.ts";
import type { Branch } from "../../sql/plan/derived/plan.ts";
import type { Json, Row } from "../../sql/plan/plan.ts";
import { joinKeyOf } from "../execute/hash-join.ts";

/** Assumed of an input that has had no result yet. */
const guesses = { rows: 100, rowChars: 50, filterShare: 1 / 3 } as const;

const rowsMeasured = 32;

/**
 * How many of a term's rows are sampled. Of two inputs with 100,000 keys, 2,048 rows of each still have some 40 in
 * common. A union's branches get fewer, down to 512.
 */
export function rowsMaxFor(branchCount: number): number {
  return Math.round(2048 / Math.sqrt(branchCount));
}

/** A row, with a hash of its value for each equality of the branch: undefined where it has no value that can match. */
export interface KeyedRow {
  readonly row: Row;
  readonly keys: readonly (number | undefined)[];
}

/** What is known of one term's rows in a window. */
export interface TermSample {
  /** The number of rows before the filter. */
  readonly inputCount: number;
  /** The estimated number of rows after the filter. */
  readonly count: number;
  /** The mean length of a row's JSON, with its comma. */
  readonly rowChars: number;
  /** The sampled rows that pass the filter, and any equality between the term's own columns. */
  readonly rows: readonly KeyedRow[];
  /** How many rows each sampled row stands for: 1 if all were sampled, and Infinity if none was. */
  readonly weight: number;
}

export function sampleTerm(
  branch: Branch,
  term: number,
  input: readonly Row[] | null,
  { filtered, rowsMax }: { filtered: boolean; rowsMax: number },
): TermSample {
  const filter = filtered ? branch.terms[term]!.filter : undefined;
  if (input === null) {
    const count = guesses.rows * (filter ? guesses.filterShare : 1);
    return { inputCount: guesses.rows, count, rowChars: guesses.rowChars, rows: [], weight: Infinity };
  }
  const seen = sampleRows(input, rowsMax, term);
  const weight = Math.max(1, input.length / rowsMax);
  const passed = filter ? seen.filter((row) => filter.passes(row)) : seen;
  const measured = sampleRows(passed.length > 0 ? passed : seen, rowsMeasured, term);
  return {
    inputCount: input.length,
    // Even if no sampled row passed, some of the other rows may.
    count: passed.length * weight || (weight - 1) / 2,
    rowChars: measured.length > 0 ? (JSON.stringify(measured).length - 1) / measured.length : guesses.rowChars,
    rows: keyed(branch, term, passed),
    weight,
  };
}

/**
 * Up to `count` ascending indexes below `total`, one from each of equal ranges. They vary with `seed`, since the same
 * indexes into two sorted inputs would match far more often than their rows do.
 */
export function stratifiedIndexes(total: number, count: number, seed: number): number[] {
  const places: number[] = [];
  const stretches = Math.min(total, count);
  for (let index = 0, from = 0; index < stretches; index++) {
    const to = Math.floor(((index + 1) * total) / stretches);
    places.push(to - from === 1 ? from : from + (hashText("", seed * 0x10000 + index) % (to - from)));
    from = to;
  }
  return places;
}

function sampleRows(rows: readonly Row[], count: number, seed: number): readonly Row[] {
  return rows.length <= count ? rows : stratifiedIndexes(rows.length, count, seed).map((place) => rows[place]!);
}

function keyed({ equalities }: Branch, term: number, rows: readonly Row[]): KeyedRow[] {
  const own = equalities.map(({ columns, asText }) => ({
    asText,
    names: columns.filter((each) => each.term === term).map(({ column }) => column),
  }));
  const repeated = own.filter(({ names }) => names.length > 1);
  const agrees = (row: Row) =>
    repeated.every(({ names, asText }) => {
      const first = joinKeyOf(row, names[0]!, asText);
      return first !== undefined && names.every((name) => joinKeyOf(row, name, asText) === first);
    });
  return rows.filter(agrees).map((row) => ({
    row,
    keys: own.map(({ names, asText }) => (names.length > 0 ? hashOf(row[names[0]!], asText) : undefined)),
  }));
}

/** Equal wherever `joinKeyOf` is, and far quicker. It is halved so that V8 keeps it as a small integer. */
function hashOf(cell: Json | undefined, asText: boolean): number | undefined {
  const value = asText ? cell : unquoted(cell);
  if (typeof value === "string") return hashText(value) >> 1;
  if (typeof value === "number" && asText) return hashText(String(value)) >> 1;
  if (typeof value === "number" && value === (value | 0)) return hashText("", value ^ 0x27d4eb2f) >> 1;
  if (typeof value === "number" || typeof value === "boolean") return hashText(String(value), 0x5bd1e995) >> 1;
  return undefined;
}
