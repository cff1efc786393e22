import { append } from "../lists.ts";
import type { OutputStatus, WindowRows } from "../protocol/messages/operators.ts";
import type { ResultRule } from "../protocol/metadata/alerts.ts";
import { earliestMs, never, parseDuration } from "../protocol/time.ts";
import type { Tuple } from "../sql/plan/derived/plan.ts";
import type { Row } from "../sql/plan/plan.ts";
import { groupsWithReadings } from "./filtered-out.ts";
import { type Change, type GroupState, groupKeyOf, newGroupState } from "./group.ts";
import { GroupJudge, type JudgeContext, type Observation } from "./group-judge.ts";
import type { GroupPages, PageSummary } from "./group-pages.ts";
import { heldRowTest } from "./held-rows.ts";
import {
  afterResult,
  afterResults,
  beforeResults,
  type Horizon,
  isJudged,
  isNews,
  lacksGroups,
  lacksRows,
  startsOver,
} from "./horizon.ts";
import type { Lineage } from "./lineage.ts";
import type { Verdict } from "./timeline.ts";
import { type Finding, Verdicts } from "./verdicts.ts";

/** The runs that the groups' timelines share, and the least and most that one has. */
const runsMax = { all: 50_000, least: 6, most: 64 } as const;
/** Results from this long before the alert was made still show which groups there are, and how late they come. */
const learnsFromMs = 5 * 60_000;

/** Where several rows are of one group, the highest of these decides. */
const weights: Record<Verdict, number> = { true: 3, between: 2, false: 1, unknown: 0 };

type Step = Omit<Observation, keyof Finding>;

/** Some results, sorted by the groups that they speak of. The maps are by key, unless they say otherwise. */
interface ResultBatch {
  /**
   * `firstEnd` is the first window that has it. In `blankAt` and `heldAt` it has a row and no readings: the row of an
   * empty result, and one of held values.
   */
  groups: Map<string, { group: Row; firstEnd: number; blankAt?: number; heldAt?: number }>;
  observations: Map<string, Observation[]>;
  /** By its end, the last revision of a window, if that lists every group. */
  revisions: Map<number, Step>;
}

const newBatch = (): ResultBatch => ({ groups: new Map(), observations: new Map(), revisions: new Map() });

/** Judges a query's results by an alert's rule. A live alert and a preview both use it. */
export class ResultJudge {
  /** Replaced when it changes. The owner stores it in the same commit as the pages. */
  horizon: Horizon;
  readonly #rule: ResultRule;
  readonly #lineage: Lineage;
  readonly #pages: GroupPages;
  readonly #verdicts: Verdicts;

  constructor(rule: ResultRule, lineage: Lineage, horizon: Horizon, pages: GroupPages) {
    this.horizon = horizon;
    this.#rule = rule;
    this.#lineage = lineage;
    this.#pages = pages;
    this.#verdicts = new Verdicts(rule, lineage.counts);
  }

  /** Takes results in the order that they were made, and the query's status after them. Repeats change nothing. */
  take(results: readonly WindowRows[], status: OutputStatus, now: number): Change[] {
    if (startsOver(this.horizon, status)) this.#resetGroups(({ group }) => newGroupState(group));
    const batch = newBatch();
    this.horizon = beforeResults(this.horizon, status);
    for (const result of results) {
      const before = this.horizon;
      if (!isNews(before, result, status)) continue;
      this.horizon = afterResult(before, result, status, now);
      const { horizon } = this;
      const tooOld = result.end <= horizon.from - (horizon.clocks === "" ? learnsFromMs : 0);
      const step = { end: result.end, isRevision: result.end <= (before.closed ?? before.from), horizon };
      if (isJudged(result) && !tooOld) this.#addToBatch(result, step, batch);
    }
    this.horizon = afterResults(this.horizon, status);
    const mayLoseRows = ({ firing, pending }: PageSummary) => batch.revisions.size > 0 && firing + pending > 0;
    return this.#judge(batch, (page) => page.watched > 0 || mayLoseRows(page), now);
  }

  /** Judges what has been waited for long enough. Call it at the pages' earliest `dueAt`. */
  advance(now: number): Change[] {
    return this.#judge(newBatch(), ({ dueAt }) => dueAt <= now, now);
  }

  /**
   * For a new rule, which judges only the windows to come. A group that fires goes on until the rule resolves it. With
   * `sameConditions` the verdicts so far still hold, so a group that is waiting out `for` goes on waiting.
   */
  startAfresh({ sameConditions }: { sameConditions: boolean }): void {
    const { from, closed } = this.horizon;
    this.horizon = { ...this.horizon, from: Math.max(from, closed ?? from), nulls: false };
    this.#resetGroups((state) => {
      const runs = sameConditions
        ? state.runs.flatMap((run) => (run.provisional ? [] : { ...run, told: true as const }))
        : [];
      return {
        ...state,
        runs,
        untoldSince: undefined,
        pending: sameConditions ? state.pending : undefined,
        watched: true,
      };
    });
  }

  #resetGroups(reset: (state: GroupState) => GroupState): void {
    this.#pages.updateAll(
      () => true,
      (state) => ({ ...reset(state), firing: state.firing }),
    );
  }

  #addToBatch(result: WindowRows, step: Step, batch: ResultBatch): void {
    const verdicts = this.#verdicts;
    const note = (group: Row) => {
      const key = groupKeyOf(group);
      if (!batch.groups.has(key)) batch.groups.set(key, { group, firstEnd: step.end });
      return key;
    };
    const findings = new Map<string, Finding>();
    const isHeld = heldRowTest(result.presence, this.#lineage, verdicts.keys);
    for (const [row] of JSON.parse(result.json) as Tuple[]) {
      const key = note(verdicts.groupOf(row!));
      const verdict = verdicts.ofConditions(row!);
      const rival = findings.get(key);
      if (result.empty) batch.groups.get(key)!.blankAt ??= step.end;
      else if (isHeld(row!, verdict)) batch.groups.get(key)!.heldAt ??= step.end;
      else if (!rival || weights[verdict] > weights[rival.verdict]) findings.set(key, { verdict, row: row! });
    }
    for (const group of this.#withReadings(result, batch)) {
      const key = note(group);
      const { verdict, row = null } = findings.get(key) ?? {};
      // An aggregate over a whole query has its one row even if WHERE has left it nothing to aggregate.
      const isEmptied = verdict === "unknown" && verdicts.keys.length === 0 && this.#rule.query.inputs.length > 0;
      if (!verdict || isEmptied) findings.set(key, { verdict: "false", row });
    }
    if (findings.size > 0) {
      const nulls = [...findings.values()].every(({ verdict }) => verdict === "unknown");
      this.horizon = { ...this.horizon, nulls };
    }
    // A spread is several times slower, and this is made for every row.
    const { end, isRevision, horizon } = step;
    for (const [key, { verdict, row }] of findings)
      append(batch.observations, key, { end, isRevision, horizon, verdict: verdicts.orMissing(verdict), row });
    if (step.isRevision && result.complete && !lacksGroups(result)) batch.revisions.set(step.end, step);
    else batch.revisions.delete(step.end);
  }

  /** The groups that had readings. If the result has room for all, those that it lacks were filtered out. */
  #withReadings(result: WindowRows, batch: ResultBatch): Row[] {
    if (!result.presence || !this.#lineage.filters || lacksRows(result)) return [];
    const known = () => [...this.#pages.list(({ firing, pending }) => firing + pending > 0), ...batch.groups.values()];
    return groupsWithReadings(result.presence, this.#lineage, this.#verdicts.keys, () =>
      known().map(({ group }) => group),
    );
  }

  #judge(
    { groups, observations, revisions }: ResultBatch,
    wanted: (page: PageSummary) => boolean,
    now: number,
  ): Change[] {
    const share = Math.floor(runsMax.all / Math.max(groups.size, this.#pages.total("groups")));
    const context: JudgeContext = {
      verdicts: this.#verdicts,
      forMs: parseDuration(this.#rule.for)!,
      now,
      // A manual clock has next to no stragglers, and long batches.
      runsMax: this.horizon.clocks === "" ? Math.min(runsMax.most, Math.max(runsMax.least, share)) : runsMax.least,
      changes: [],
    };
    const judgeGroup = (stored: GroupState | undefined, key: string) => {
      const inBatch = groups.get(key);
      const state = stored ?? newGroupState(inBatch!.group);
      // A group is missed only from the window in which it is first met.
      if (inBatch && state.through === earliestMs) state.through = inBatch.firstEnd - 1;
      const judge = new GroupJudge(state, context, this.horizon);
      const own = observations.get(key) ?? [];
      if (inBatch?.blankAt !== undefined) judge.markSeen(inBatch.blankAt);
      // Only a new reading brings back a group that has been forgotten.
      if (inBatch?.heldAt !== undefined && state.forgotten === undefined) judge.markSeen(inBatch.heldAt);
      for (const observation of own) judge.take(observation);
      const revision = revisions.get(state.newest);
      if (revision && !own.some(({ horizon }) => horizon === revision.horizon)) judge.takeLoss(revision);
      judge.finish(this.horizon);
      return judge.changed ? state : undefined;
    };
    this.#pages.update([...groups.keys()], judgeGroup, wanted);
    return inOrderOfTime(context.changes);
  }
}

/** Sorts the changes of different groups by time. One group's keep their order, even where a straggler's is earlier. */
function inOrderOfTime(changes: Change[]): Change[] {
  const reached = new Map<string, number>();
  const ranked = changes.map((change) => {
    const rank = Math.max(change.time, reached.get(change.key) ?? -never);
    reached.set(change.key, rank);
    return { change, rank };
  });
  return ranked.sort((left, right) => left.rank - right.rank).map(({ change }) => change);
}
