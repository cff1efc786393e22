import { succeeds } from "../../../cluster/errors.ts";
import { readLineage } from "../../../control/alerts/lineage.ts";
import type { GroupPages } from "../../../core/alerts/group-pages.ts";
import { awaited, type Horizon, newHorizon } from "../../../core/alerts/horizon.ts";
import { type Lineage, needsPresence, traceLineage } from "../../../core/alerts/lineage.ts";
import { ResultJudge } from "../../../core/alerts/result-judge.ts";
import { resultPlanOf } from "../../../core/folds/query-set.ts";
import type { FeedRequest } from "../../../core/protocol/messages/operators.ts";
import type { FieldsRead, ResultRule } from "../../../core/protocol/metadata/alerts.ts";
import type { AlertStatus } from "../../../core/protocol/schemas/replies.ts";
import { formatTime, never } from "../../../core/protocol/time.ts";
import { shapeOf } from "../../../core/sql/plan/derived/shape.ts";
import { endOfWindow, lastStartBy, startOfWindow } from "../../../core/windows/bounds.ts";
import type { Port } from "../../../runtime/port.ts";
import { Pump } from "../../../runtime/pump.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { Announce, Evaluator } from "./evaluator.ts";

export const horizonKey = "horizon";
const lineageKey = "lineage";
/** Whoever changes a query has its alerts trace their lineage again. In case that fails, they also do so this often. */
const retraceMs = 60 * 60_000;

interface TracedLineage {
  lineage: Lineage;
  /** 0 if it is known to be out of date. */
  tracedAt: number;
}

/** A horizon for a rule whose query has sent nothing yet. */
export function firstHorizonOf({ query }: ResultRule, from: number): Horizon {
  return newHorizon({ version: query.version, window: shapeOf(resultPlanOf(query)).window }, from);
}

/** Runs a `ResultJudge` on the results that the alert is fed, stores what it knows, and keeps its lineage current. */
export class ResultEvaluator implements Evaluator {
  readonly pump: Pump;
  readonly #port: Port;
  readonly #records: Records;
  readonly #pages: GroupPages;
  readonly #announce: Announce;
  #rule: ResultRule;
  #traced: TracedLineage;
  #judge: ResultJudge;
  /** Counts the reasons to trace the lineage again, so that one which comes during a trace is not lost. */
  #retraces = { asked: 0, done: 0 };

  constructor(port: Port, records: Records, rule: ResultRule, pages: GroupPages, announce: Announce) {
    this.#port = port;
    this.#records = records;
    this.#rule = rule;
    this.#pages = pages;
    this.#announce = announce;
    this.#traced = records.get<TracedLineage>(lineageKey) ?? { lineage: traceLineage(rule, new Map()), tracedAt: 0 };
    this.#judge = this.#newJudge(
      records.get<Horizon>(horizonKey) ?? records.ensure(horizonKey, firstHorizonOf(rule, port.now())),
    );
    if (this.#traced.tracedAt === 0) this.#retraces.asked++;
    this.pump = new Pump(port, {
      dueAt: () => (this.#isTraced ? never : 0),
      send: () => succeeds(() => this.#trace()),
    });
  }

  get wantsPresence(): boolean {
    return needsPresence(this.#traced.lineage);
  }

  get reads(): FieldsRead[] {
    return this.#traced.lineage.origins.map(({ stream, fields }) => ({ stream, fields }));
  }

  get status(): Pick<AlertStatus, "overflow" | "stopped" | "blind" | "waiting"> {
    const { horizon } = this.#judge;
    const { overflow, stopped, nulls } = horizon;
    const query = this.#rule.query.name;
    const blind = [
      stopped && `Query ${query}, or one that it reads, has been stopped, so nothing is judged.`,
      overflow && `The last result of ${query} had no room for all its groups, so some are not judged.`,
      nulls &&
        `Its condition was NULL for every row in the last result of ${query}. A value is missing, or is not a number.`,
    ];
    const held = awaited(horizon, this.#port.now());
    const waiting = held.length > 0 && {
      reason: `Results of ${query} may lack readings. Absence, low counts and resolving wait for their revisions.`,
      from: formatTime(startOfWindow(horizon.window, held[0]!.from)),
      to: formatTime(held.at(-1)!.to),
      until: formatTime(Math.min(...held.map(({ until }) => until))),
    };
    return { overflow, stopped, blind: blind.filter((reason) => reason !== false), waiting: waiting || null };
  }

  /** The end of the last window that holds the present, which may have readings from before the group was forgotten. */
  get forgetsThrough(): number {
    const { clocks, closed, from, window } = this.#judge.horizon;
    return clocks === "" ? endOfWindow(window, lastStartBy(window, this.#port.now())) : (closed ?? from);
  }

  sourceKeyOf(stream: string): string | undefined {
    return this.#traced.lineage.origins.find((origin) => origin.stream === stream && origin.sourceKey)?.sourceKey;
  }

  take({ sheets, standing }: FeedRequest): void {
    const now = this.#port.now();
    if (this.#isTraced && now >= this.#traced.tracedAt + retraceMs) this.#retraces.asked++;
    this.#storingHorizon(() => this.#announce(this.#judge.take(sheets, standing, now)));
  }

  advance(): number {
    const now = this.#port.now();
    if (this.#pages.earliest("dueAt") <= now) this.#announce(this.#judge.advance(now));
    return this.#pages.earliest("dueAt");
  }

  redefine(rule: ResultRule): void {
    const { when, clear, missing, for: lasting } = this.#rule;
    const sameConditions = rule.when === when && rule.clear === clear && rule.missing === missing;
    this.#rule = rule;
    this.#judge = this.#newJudge(this.#judge.horizon);
    if (!sameConditions || rule.for !== lasting)
      this.#storingHorizon(() => this.#judge.startAfresh({ sameConditions }));
    this.#retraces.asked++;
    this.#records.put(lineageKey, { ...this.#traced, tracedAt: 0 });
  }

  /** Reads the current SQL of its query, and of all that this reads. False if the catalog could not be reached. */
  retrace(): Promise<boolean> {
    this.#retraces.asked++;
    return this.pump.runUntil(() => this.#isTraced);
  }

  end(): void {
    this.#retraces = { asked: 0, done: 0 };
    for (const key of [horizonKey, lineageKey]) this.#records.delete(key);
  }

  get #isTraced(): boolean {
    return this.#retraces.done === this.#retraces.asked;
  }

  async #trace(): Promise<void> {
    const { asked } = this.#retraces;
    const lineage = await readLineage(this.#port, this.#rule);
    if (asked !== this.#retraces.asked) return;
    this.#retraces.done = asked;
    this.#traced = { lineage, tracedAt: this.#port.now() };
    this.#records.put(lineageKey, this.#traced);
    this.#judge = this.#newJudge(this.#judge.horizon);
  }

  #newJudge(horizon: Horizon): ResultJudge {
    return new ResultJudge(this.#rule, this.#traced.lineage, horizon, this.#pages);
  }

  #storingHorizon(work: () => void): void {
    const before = JSON.stringify(this.#judge.horizon);
    work();
    if (JSON.stringify(this.#judge.horizon) !== before) this.#records.put(horizonKey, this.#judge.horizon);
  }
}
