import { rowBytesAtMost } from "../../batch/builder.ts";
import { NULL, TEXT } from "../../batch/layout.ts";
import { Cell, Row, type Span } from "../../batch/row.ts";
import { copyValue, type Field, type FieldRoles, UNRANKED } from "./fields.ts";

/** The values that a request supplies for all of its readings. */
export interface RequestDefaults {
  source: Span;
  /** Overrides a reading's own source. */
  forcedSource: Span | undefined;
  tags: ReadonlyMap<string, Cell>;
}

/**
 * Says which of a reading's fields give its source and time, and which are stored. It depends only on each field's name
 * and `valueKind`, so the following readings reuse it while they have the same shape.
 */
export class RowPlan {
  /** Its cells are the fields themselves, so it shows their current values. */
  readonly row = new Row();
  readonly time: Field | undefined;
  /** The fields to join if no one field gives the time, with a hole for each that is missing. */
  readonly timeParts: (Field | undefined)[] | undefined;
  /** False if the row holds copies of values, which the next reading would not refresh. */
  readonly reusable: boolean;
  readonly #texts: Span[];
  readonly #fixedBytes: number;

  constructor(fields: readonly Field[], roles: FieldRoles, defaults: RequestDefaults) {
    const { row } = this;
    const source = findSource(fields);
    this.time = findBest(fields, timeRankOf);
    this.timeParts = this.time || roles.timeParts.length === 0 ? undefined : findTimeParts(fields, roles.timeParts);
    row.source = defaults.forcedSource ?? source?.text ?? defaults.source;
    row.stamped = this.time === undefined && this.timeParts === undefined;

    const displaced: Field[] = [];
    for (const field of fields) {
      if (field.type === NULL) continue;
      if (!field.builtIn) row.cells.push(field);
      else if (field !== source && field !== this.time && !this.timeParts?.includes(field)) displaced.push(field);
    }
    this.reusable = displaced.length === 0;
    if (displaced.length > 0 || defaults.tags.size > 0) {
      const taken = new Set<string>();
      for (const field of fields) if (field.type !== NULL) taken.add(field.key);
      for (const field of displaced) row.cells.push(copyValue(new Cell(claimName(field.key, taken)), field));
      for (const [name, tag] of defaults.tags) if (!taken.has(name)) row.cells.push(tag);
    }

    this.#texts = [row.source];
    for (const cell of row.cells) if (cell.type === TEXT) this.#texts.push(cell.text);
    this.#fixedBytes = rowBytesAtMost(row) - this.#textBytes();
  }

  /** `rowBytesAtMost` for the current values. */
  rowBytes(): number {
    return this.#fixedBytes + this.#textBytes();
  }

  #textBytes(): number {
    let bytes = 0;
    for (let at = 0; at < this.#texts.length; at++) bytes += this.#texts[at]!.length;
    return bytes;
  }
}

const sourceRankOf = (field: Field) => field.sourceRank;
const timeRankOf = (field: Field) => field.timeRank;

export function findSource(fields: readonly Field[]): Field | undefined {
  return findBest(fields, sourceRankOf);
}

/** Ties are broken by name, so that the order of a reading's fields never matters. */
function findBest(fields: readonly Field[], rankOf: (field: Field) => number): Field | undefined {
  let best: Field | undefined;
  for (const field of fields) {
    // An empty text names no source and no time.
    if (rankOf(field) === UNRANKED || field.type === NULL || field.text.length === 0) continue;
    const lead = best === undefined ? 1 : rankOf(best) - rankOf(field);
    if (lead > 0 || (lead === 0 && field.key < best!.key)) best = field;
  }
  return best;
}

function findTimeParts(fields: readonly Field[], names: readonly string[]): (Field | undefined)[] | undefined {
  const parts = names.map((name, part) =>
    findBest(fields, (field) => (field.timePart === part ? Number(field.key !== name) : UNRANKED)),
  );
  return parts.some(Boolean) ? parts : undefined;
}

/** Renames a field that clashes with a built-in column, by adding underscores until the name is free. */
function claimName(builtIn: string, taken: Set<string>): string {
  let name = `${builtIn}_`;
  while (taken.has(name)) name += "_";
  taken.add(name);
  return name;
}
