import { append, getOrCreate } from "../../../lists.ts";
import { excerpt, invalid, SqlError } from "../../error.ts";
import { indexOfName, type Slot } from "../../parse/expression.ts";
import type { Join, Name, Star, Table } from "../../parse/statement.ts";
import { suggest } from "../../suggest.ts";
import type { Column, Shape } from "./plan.ts";

/** What `time` means where no input has a column of that name. It belongs to no term. */
export const windowStart: Column = { term: -1, name: "time", type: "time" };

/** A name for `windowStart` that no input's column hides. */
export const windowStartName = "\0start";

/** One way to write a column. */
interface Spelling {
  readonly column: Column;
  /** The alias and its dot, or nothing. */
  readonly prefix: string;
}

/** Resolves names to the columns of one FROM. Terms are added one at a time, so an ON cannot see a later term. */
export class ColumnResolver {
  /** The columns asked for so far, by slot. */
  readonly read: Column[] = [];
  readonly #terms: { alias: string; columns: Column[]; start: Column }[] = [];
  /** By the spelling in lower case. Aliases and columns may both hold dots, so a name is never cut in two. */
  readonly #spellings = new Map<string, Spelling[]>();
  /** The right-hand columns of USING, which can be named only with their alias. */
  readonly #merged = new Set<Column>();
  readonly #lagged = new Map<string, Column>();

  add(table: Table & Pick<Join, "left">, shape: Shape): void {
    const { name: alias, offset } = table.alias ?? table;
    if (this.#terms.some((term) => term.alias === alias)) {
      throw invalid(`Two inputs are called "${excerpt(alias)}". Give each its own alias.`, offset);
    }
    const columns = shape.columns.map(({ name, type }) => ({ term: this.#terms.length, name, type }));
    const start = table.left ? { ...windowStart, startOf: this.#terms.length } : windowStart;
    this.#terms.push({ alias, columns, start });
    for (const column of columns) {
      for (const prefix of ["", `${alias}.`]) {
        append(this.#spellings, (prefix + column.name).toLowerCase(), { column, prefix });
      }
    }
  }

  /** The two columns that a name in the newest term's USING equates. From now on the name alone means the left one. */
  merge(written: Name): [Column, Column] {
    const newest = this.#terms.length - 1;
    const left = this.#only(written, "before this JOIN", ({ term }) => term < newest);
    const right = this.#only(written, `in ${excerpt(this.#terms[newest]!.alias)}`, ({ term }) => term === newest);
    this.#merged.add(right);
    return [left, right];
  }

  /** Undefined if the name is unknown or ambiguous. */
  find(name: string): Spelling | undefined {
    if (name === windowStartName) return { column: windowStart, prefix: "" };
    const matches = this.#matches(name, () => true);
    if (matches.length > 0) return matches[1] ? undefined : matches[0];
    const starts = this.#terms.map(({ alias, start }) => ({ column: start, prefix: `${alias}.` }));
    return [{ column: windowStart, prefix: "" }, ...starts].find(
      ({ prefix }) => `${prefix}time`.toLowerCase() === name.toLowerCase(),
    );
  }

  /** The hidden column that holds the value which another had `rows` rows before. */
  lagged(of: Column, rows: number): Column {
    const name = `\0lag ${rows} ${of.name}`;
    return getOrCreate(this.#lagged, name, () => ({ term: 0, name, type: of.type, lag: { of, rows } }));
  }

  /** As `find`, but throws an SqlError for an unknown or ambiguous name. */
  require(written: Name): Column {
    const aliases = this.#terms.map(({ alias }) => excerpt(alias)).join(", ");
    return this.find(written.name)?.column ?? this.#only(written, `in ${aliases}`, () => true);
  }

  slot(column: Column, { name, offset }: Name): Slot {
    if (!this.read.includes(column)) this.read.push(column);
    return { kind: "slot", index: this.read.indexOf(column), type: column.type, name, offset };
  }

  expand({ qualifier, offset }: Star): Column[] {
    if (qualifier === undefined) return this.columns.filter((column) => !this.#merged.has(column));
    const aliases = this.#terms.map(({ alias }) => alias);
    const term = this.#terms[indexOfName(aliases, qualifier)];
    if (term) return term.columns;
    const message = `No input is called "${excerpt(qualifier)}".${suggest(qualifier, aliases)}`;
    throw new SqlError("sql_unknown_column", message, offset);
  }

  get columns(): Column[] {
    return this.#terms.flatMap(({ columns }) => columns);
  }

  qualified({ term, name }: Column): string {
    return `${this.#terms[term]!.alias}.${name}`;
  }

  /** The best matches for a name. The column's exact letter case counts first, then the alias's. */
  #matches(name: string, within: (column: Column) => boolean): Spelling[] {
    const reached = (this.#spellings.get(name.toLowerCase()) ?? []).filter(
      ({ column, prefix }) => within(column) && (prefix !== "" || !this.#merged.has(column)),
    );
    const fit = ({ column, prefix }: Spelling) =>
      2 * Number(name.endsWith(column.name)) + Number(name.startsWith(prefix));
    const best = Math.max(...reached.map(fit));
    return reached.filter((spelling) => fit(spelling) === best);
  }

  #only({ name, offset }: Name, place: string, within: (column: Column) => boolean): Column {
    const matches = this.#matches(name, within).map(({ column }) => column);
    if (matches.length === 1) return matches[0]!;
    if (matches.length > 1) {
      const choices = matches.map((column) => excerpt(this.qualified(column))).join(" or ");
      throw invalid(`"${excerpt(name)}" is ambiguous: it could be ${choices}.`, offset);
    }
    const columns = this.columns.filter(within);
    const known = columns.map((column) => column.name);
    const hint =
      suggest(name, [...known, ...columns.map((column) => this.qualified(column))]) ||
      ` The columns are: ${excerpt([...new Set(known)].join(", "))}.`;
    throw new SqlError("sql_unknown_column", `There is no column "${excerpt(name)}" ${place}.${hint}`, offset);
  }
}
