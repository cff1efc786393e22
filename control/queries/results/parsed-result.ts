import type { Json } from "../../../core/aggregates/aggregate.ts";
import { append, getOrCreate } from "../../../core/lists.ts";
import { unquoted } from "../../../core/protocol/data/quoted-numbers.ts";
import type { Result } from "../../../core/protocol/schemas/replies.ts";
import { longestText } from "../../../core/sql/cost.ts";
import { getColumn, type Row } from "../../../core/sql/plan/plan.ts";
import type { RowFilter } from "../../../core/sql/plan/row-filter.ts";

/** A result as it is stored and sent. */
export type StoredResult = { readonly json: string };

const known = new WeakMap<StoredResult, ParsedResult>();

/** A result, parsed and indexed once for all the readers that filter it. */
export class ParsedResult {
  readonly result: Result;
  /** The length of a row's longest text, on average. */
  readonly characters: number;
  /** Rows by column and then value. A quoted number is indexed as that number, since the two may compare equal. */
  readonly #indexes = new Map<string, Map<Json, Row[]>>();

  static of(stored: StoredResult): ParsedResult {
    return getOrCreate(known, stored, () => new ParsedResult(stored));
  }

  private constructor({ json }: StoredResult) {
    this.result = JSON.parse(json);
    const { rows } = this.result;
    this.characters = rows.reduce((sum, row) => sum + longestText(Object.values(row)), 0) / Math.max(1, rows.length);
  }

  /** In their order, all the rows that may pass the filter. */
  candidates(filter: RowFilter | undefined): Row[] {
    if (!filter?.equality) return this.result.rows;
    const { column, value } = filter.equality;
    if (!this.#indexes.has(column)) {
      const index = new Map<Json, Row[]>();
      for (const row of this.result.rows) append(index, unquoted(getColumn(row, column)), row);
      this.#indexes.set(column, index);
    }
    return this.#indexes.get(column)!.get(unquoted(value)) ?? [];
  }
}
