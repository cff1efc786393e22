import type { ResultRule } from "../../../core/protocol/alerts.ts";
import type { Feeding, Sheet } from "../../../core/protocol/operators.ts";
import { parseDuration } from "../../../core/protocol/time.ts";
import { type Condition, compileCondition } from "../../../core/sql/condition.ts";
import type { Tuple } from "../../../core/sql/derived/plan.ts";
import { shapeOf } from "../../../core/sql/derived/shape.ts";
import { getColumn, type Row } from "../../../core/sql/plan.ts";
import { resultPlanOf } from "../../../core/windows/query-set.ts";
import { orFailure } from "../../control/plans.ts";
import type { Records } from "../../kit/records.ts";
import { type Groups, keyOf } from "./groups.ts";

const judgedKey = "judged";

type Place = Pick<Sheet, "version" | "end">;

interface Verdict {
  group: Row;
  row: Row;
  holds: boolean | null;
}

/** Judges each of a query's windows once, in order. Repeats and revisions are no later than the last, and are passed over. */
export class Judge {
  readonly #records: Records;
  readonly #rule: ResultRule;
  readonly #groups: Groups;
  readonly #condition: Condition;
  readonly #keys: readonly string[];

  constructor(records: Records, rule: ResultRule, groups: Groups) {
    const plan = resultPlanOf(rule.query);
    this.#records = records;
    this.#rule = rule;
    this.#groups = groups;
    this.#condition = orFailure(compileCondition(rule.when, plan));
    this.#keys = shapeOf(plan).keys;
  }

  take({ sheets, standing }: Feeding): void {
    const stored = this.#records.get<Place>(judgedKey);
    const first = stored ?? { version: this.#rule.query.version, end: standing.since };
    let last = first;
    for (const sheet of sheets) {
      const later = (sheet.version - last.version || sheet.end - last.end) > 0;
      if (!later || sheet.revision === 0 || sheet.flags.includes("started_midway")) continue;
      last = { version: sheet.version, end: sheet.end };
      this.#judge(sheet);
    }
    if (last !== first) this.#records.put(judgedKey, last);
  }

  end(): void {
    this.#records.delete(judgedKey);
  }

  #judge({ json, flags, end: time }: Sheet): void {
    const groups = this.#groups;
    const verdicts = this.#verdictsOn((JSON.parse(json) as Tuple[]).map(([row]) => row!));
    const resolvesMissing = this.#rule.missing === "resolve";
    // A group may be absent from such a result for want of room alone.
    const whole = !flags.includes("overflow") && !flags.includes("truncated");
    for (const key of groups.keys) {
      const verdict = verdicts.get(key);
      const missing = verdict ? verdict.holds === null : whole;
      if (verdict?.holds === false || (missing && resolvesMissing)) groups.clear(key, verdict?.row ?? null, time);
    }
    const times = { since: time, time, forMs: parseDuration(this.#rule.for)! };
    for (const { group, row, holds } of verdicts.values()) if (holds) groups.raise(group, row, times);
  }

  /** Where rows share their keys, TRUE outweighs FALSE, and that outweighs NULL. */
  #verdictsOn(rows: Row[]): Map<string, Verdict> {
    const verdicts = new Map<string, Verdict>();
    const weight = (holds: boolean | null) => (holds === null ? 0 : holds ? 2 : 1);
    for (const row of rows) {
      const group = Object.fromEntries(this.#keys.map((name) => [name, getColumn(row, name)]));
      const [key, holds] = [keyOf(group), this.#condition.holds(row)];
      const known = verdicts.get(key);
      if (!known || weight(holds) > weight(known.holds)) verdicts.set(key, { group, row, holds });
    }
    return verdicts;
  }
}
