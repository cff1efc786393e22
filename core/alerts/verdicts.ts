import { resultPlanOf } from "../folds/query-set.ts";
import type { ResultRule } from "../protocol/metadata/alerts.ts";
import { type Condition, storedCondition } from "../sql/plan/alert-condition.ts";
import { shapeOf } from "../sql/plan/derived/shape.ts";
import { getColumn, type Row } from "../sql/plan/plan.ts";
import type { CountColumn } from "./counts.ts";
import type { Verdict } from "./timeline.ts";

/** What one window says of one group. */
export interface Finding {
  verdict: Verdict;
  /** Null if it is not a row that says so. */
  row: Row | null;
}

/** Applies a rule's conditions to rows, and to their absence. */
export class Verdicts {
  /** The columns that name a group. */
  readonly keys: readonly string[];
  readonly #columns: readonly string[];
  readonly #when: Condition;
  readonly #clear: Condition | undefined;
  /** The verdict where the conditions give none. */
  readonly #missing: Verdict;
  /** The values of the count columns with no readings, and with very many. */
  readonly #counts: { none: Row; many: Row };
  readonly #readsCounts: boolean;
  readonly #readsOnlyCounts: boolean;

  constructor(rule: ResultRule, counts: readonly CountColumn[]) {
    const plan = resultPlanOf(rule.query);
    this.keys = shapeOf(plan).keys;
    this.#columns = plan.columns;
    this.#when = storedCondition(rule.when, plan);
    this.#clear = rule.clear === undefined ? undefined : storedCondition(rule.clear, plan);
    this.#missing = rule.missing === "resolve" ? "false" : "unknown";
    const rowWith = (amount: "none" | "many") => Object.fromEntries(counts.map((count) => [count.name, count[amount]]));
    this.#counts = { none: rowWith("none"), many: rowWith("many") };
    const read = [...this.#when.uses, ...(this.#clear?.uses ?? [])].filter((name) => !this.keys.includes(name));
    const isCount = (name: string) => Object.hasOwn(this.#counts.none, name);
    this.#readsCounts = read.some(isCount);
    this.#readsOnlyCounts = this.#readsCounts && read.every(isCount);
  }

  groupOf(row: Row): Row {
    return Object.fromEntries(this.keys.map((name) => [name, getColumn(row, name)]));
  }

  /** `when` outweighs `clear`. `unknown` if the row has NULL where they need a value, whatever `missing` says. */
  ofConditions(row: Row): Verdict {
    const holds = this.#when.holds(row);
    if (holds) return "true";
    const clears = this.#clear ? this.#clear.holds(row) : holds === false || null;
    if (clears) return "false";
    return holds === null && clears === null ? "unknown" : "between";
  }

  orMissing(verdict: Verdict): Verdict {
    return verdict === "unknown" ? this.#missing : verdict;
  }

  /** Whether the row has its verdict only because its counts are so low, which readings on their way could change. */
  restsOnLowCounts(row: Row): boolean {
    return this.#readsCounts && this.ofConditions({ ...row, ...this.#counts.many }) !== this.ofConditions(row);
  }

  /**
   * For a group with no readings, whose counts are 0. `blank` has the query's own rows for a window with none. Only
   * counts can say that such a group is well, so that a dead sensor sends no all-clear.
   */
  ofAbsence(group: Row, blank: readonly Row[]): Finding {
    const given = blank.find((row) => this.keys.every((name) => getColumn(row, name) === getColumn(group, name)));
    const row = given ?? (this.#readsCounts ? this.#rowOfZeros(group) : null);
    const verdict = row ? this.ofConditions(row) : "unknown";
    return { verdict: this.orMissing(verdict === "true" || this.#readsOnlyCounts ? verdict : "unknown"), row };
  }

  #rowOfZeros(group: Row): Row {
    return { ...Object.fromEntries(this.#columns.map((name) => [name, null])), ...this.#counts.none, ...group };
  }
}
