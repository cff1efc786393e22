import { orFailure } from "../../../control/queries/plans.ts";
import { resultPlanOf } from "../../../core/folds/query-set.ts";
import type { FeedRequest, OutputStatus, WindowRows } from "../../../core/protocol/messages/operators.ts";
import type { ResultRule } from "../../../core/protocol/metadata/alerts.ts";
import { never, parseDuration } from "../../../core/protocol/time.ts";
import { type Condition, compileCondition } from "../../../core/sql/plan/alert-condition.ts";
import type { Tuple } from "../../../core/sql/plan/derived/plan.ts";
import { shapeOf } from "../../../core/sql/plan/derived/shape.ts";
import { getColumn, type Row } from "../../../core/sql/plan/plan.ts";
import { firstEndingAfter } from "../../../core/windows/bounds.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { type GroupStates, groupKeyOf } from "./group-states.ts";

const lastEvaluatedKey = "judged";

/** Describes the last window that was evaluated. */
interface LastEvaluated extends Pick<WindowRows, "version" | "end">, Pick<OutputStatus, "era"> {
  /** The greatest window end seen, evaluated or not. Null until the first window is evaluated. */
  reach: number | null;
  /** The streams with manual clocks that the query read. New SQL on other clocks may begin at an earlier time. */
  clocks: string;
  /** The last result with readings had no room for all its groups. */
  overflow?: boolean;
  /** The query was stopped in that window. */
  stopped?: boolean;
}

interface Verdict {
  group: Row;
  row: Row;
  holds: boolean | null;
}

const lacksGroups = (flags: WindowRows["flags"]) => flags.includes("overflow") || flags.includes("truncated");

/** Evaluates an alert's condition on each closed window, once and in order. Skips repeats, revisions and backfills. */
export class ResultEvaluator {
  readonly #records: Records;
  readonly #rule: ResultRule;
  readonly #groups: GroupStates;
  readonly #condition: Condition;
  readonly #keys: readonly string[];

  constructor(records: Records, rule: ResultRule, groups: GroupStates) {
    const plan = resultPlanOf(rule.query);
    this.#records = records;
    this.#rule = rule;
    this.#groups = groups;
    this.#condition = orFailure(compileCondition(rule.when, plan));
    this.#keys = shapeOf(plan).keys;
  }

  /** The reasons why the alert may not see every group. */
  get status(): { overflow: boolean; stopped: boolean } {
    const { overflow = false, stopped = false } = this.#records.get<LastEvaluated>(lastEvaluatedKey) ?? {};
    return { overflow, stopped };
  }

  take({ sheets: windows, standing: status }: FeedRequest): void {
    const stored = this.#records.get<LastEvaluated>(lastEvaluatedKey);
    const { era, since } = status;
    const clocks = status.backtests.toSorted().join();
    const version = stored?.version ?? this.#rule.query.version;
    const first: LastEvaluated = stored?.era === era ? stored : { era, version, end: since, reach: null, clocks };
    let last = first;
    for (const { version, end, revision, empty, past, flags, json } of windows) {
      const later = end > last.end || (version > last.version && clocks !== last.clocks);
      if (!later || version < last.version || revision === 0 || past) continue;
      if (version === last.version) last = this.#evaluateSkipped(last, end - 1, status);
      const reach = Math.max(last.reach ?? end, end);
      const health = {
        overflow: empty ? (last.overflow ?? false) : lacksGroups(flags),
        stopped: flags.includes("stopped"),
      };
      if (flags.includes("started_midway") || health.stopped)
        last = { ...last, ...health, reach: last.reach === null ? null : reach };
      else {
        last = { era, version, end, reach, clocks: version === status.version ? clocks : last.clocks, ...health };
        this.#evaluate(JSON.parse(json), flags, end);
      }
    }
    last = this.#evaluateSkipped(last, status.through, status);
    if (last !== first) this.#records.put(lastEvaluatedKey, last);
  }

  end(): void {
    this.#records.delete(lastEvaluatedKey);
  }

  /** Evaluates the empty windows that were not sent. All are alike, so it visits only those that can change a group. */
  #evaluateSkipped(last: LastEvaluated, through: number, status: OutputStatus): LastEvaluated {
    const { version, window, since, blank } = status;
    if (last.reach === null || last.stopped || version !== last.version) return last;
    const endAfter = (time: number) => firstEndingAfter(window, time) + window.lengthMs;
    let end = endAfter(Math.max(last.reach, since));
    if (end > through) return last;
    while (end <= through) {
      const firesAt = this.#evaluate(blank, [], end);
      end = firesAt === never ? never : endAfter(firesAt - 1);
    }
    const reach = endAfter(through) - window.everyMs;
    return { ...last, end: reach, reach };
  }

  /** Updates the groups from one window's rows. Returns when the same rows would next make a pending group fire. */
  #evaluate(tuples: readonly Tuple[], flags: WindowRows["flags"], time: number): number {
    const groups = this.#groups;
    const verdicts = this.#verdictsOn(tuples.map(([row]) => row!));
    const resolvesMissing = this.#rule.missing === "resolve";
    // An overflowed or truncated result may lack a group only because it had no room.
    const whole = !lacksGroups(flags);
    for (const key of groups.keys) {
      const verdict = verdicts.get(key);
      const missing = verdict ? verdict.holds === null : whole;
      if (verdict?.holds === false || (missing && resolvesMissing)) groups.clear(key, verdict?.row ?? null, time);
    }
    const times = { since: time, time, forMs: parseDuration(this.#rule.for)! };
    let firesAt = never;
    for (const { group, row, holds } of verdicts.values())
      if (holds) firesAt = Math.min(firesAt, groups.raise(group, row, times) ?? never);
    return firesAt;
  }

  /** Where several rows are of one group, TRUE outweighs FALSE, and FALSE outweighs NULL. */
  #verdictsOn(rows: Row[]): Map<string, Verdict> {
    const verdicts = new Map<string, Verdict>();
    const weight = (holds: boolean | null) => (holds === null ? 0 : holds ? 2 : 1);
    for (const row of rows) {
      const group = Object.fromEntries(this.#keys.map((name) => [name, getColumn(row, name)]));
      const [key, holds] = [groupKeyOf(group), this.#condition.holds(row)];
      const known = verdicts.get(key);
      if (!known || weight(holds) > weight(known.holds)) verdicts.set(key, { group, row, holds });
    }
    return verdicts;
  }
}
