import { limits } from "../protocol/limits.ts";
import { never } from "../protocol/time.ts";
import type { Windowing } from "../windows/bounds.ts";
import { type Arrival, isOftenOverturned, usualDelayMs, withArrival } from "./delays.ts";
import { type Change, fire, type GroupState, groupKeyOf, keptRow, resolve } from "./group.ts";
import { awaited, type Horizon, includes } from "./horizon.ts";
import {
  type Ends,
  gapsIn,
  joined,
  outside,
  type Run,
  runAt,
  type Streak,
  shortened,
  streaksOf,
  type Verdict,
  withRun,
} from "./timeline.ts";
import type { Finding, Verdicts } from "./verdicts.ts";
import { endAfter, endBefore, endBy, heldLongEnoughAt } from "./window-ends.ts";

/** Earlier true windows are told of once no more have come for this long, so that a backlog makes one message. */
const quietMs = 3000;

/** A group's row in one result, or the news that its readings there were filtered out. */
export interface Observation extends Finding {
  end: number;
  /** The window had closed before this result came. */
  isRevision: boolean;
  /** The horizon just after this result came. */
  horizon: Horizon;
}

/** What the judges of all groups share for one batch of results. */
export interface JudgeContext {
  verdicts: Verdicts;
  forMs: number;
  /** The wall clock's time. */
  now: number;
  runsMax: number;
  /** Gathers the changes. */
  changes: Change[];
}

/**
 * Judges one group, and updates its state in place. It writes each window's verdict into the group's timeline, in
 * whatever order they come. The newest decide whether the group fires; earlier ones can only be told of.
 */
export class GroupJudge {
  /** Whether the state must be stored. */
  changed = false;
  readonly #state: GroupState;
  readonly #context: JudgeContext;
  #horizon: Horizon;
  #absence: Finding | undefined;

  constructor(state: GroupState, context: JudgeContext, horizon: Horizon) {
    this.#state = state;
    this.#context = context;
    this.#horizon = horizon;
  }

  take(observation: Observation): void {
    const state = this.#state;
    const { end, row, horizon } = observation;
    if (end <= (state.forgotten ?? -never)) return;
    this.#catchUp(horizon, end - 1);
    this.changed = true;
    if (row) this.markSeen(end);
    const isNewer = end > state.newest;
    const isNewest = end >= state.newest;
    state.newest = Math.max(state.newest, end);
    const before = runAt(state.runs, end)?.verdict ?? "unknown";
    const rewritten = end > horizon.from && this.#write(observation, isNewer, isNewest);
    if (isNewer) this.#noteArrival(observation, "unknown");
    else if (rewritten && before !== observation.verdict) this.#noteArrival(observation, before);
    if (end <= horizon.from) return;
    if (rewritten && !isNewest) this.#noteStraggler(end);
    if (isNewest || (rewritten && (this.#lastCounted?.to ?? end) <= end)) this.#decide(end);
    // An earlier window may show that the condition, which holds now, has held for long enough.
    else if (rewritten && state.pending) this.#decide(this.#lastCounted!.to);
    this.#catchUp(horizon, never);
    if (state.runs.length > 2 * this.#context.runsMax) this.#trim();
  }

  /** The group is missed from its first row on, even if later windows have come before it. */
  markSeen(end: number): void {
    const state = this.#state;
    if (state.seen || end <= (state.forgotten ?? -never)) return;
    state.seen = true;
    state.through = Math.min(state.through, endBefore(this.#window, end));
    this.#absence = undefined;
    this.changed = true;
  }

  /** For a whole revision that has no row for the group. If that made it true, its readings have been deleted. */
  takeLoss(revision: Omit<Observation, keyof Finding>): void {
    const { verdict } = runAt(this.#state.runs, revision.end) ?? {};
    if (verdict !== "true" && !(verdict === "between" && this.#state.firing)) return;
    const absence = this.#whenAbsent;
    this.take({ ...revision, ...absence, ...(absence.verdict === "unknown" && { verdict: "false" }) });
  }

  /** Call it last. Judges what has fallen due, and works out when the group must be looked at again. */
  finish(horizon: Horizon): void {
    const state = this.#state;
    if (!this.changed && !state.watched) return;
    this.#catchUp(horizon, never);
    const tellAt = this.#tellOfEarlier();
    if (this.changed) this.#trim();

    const { verdict } = this.#whenAbsent;
    const absenceMatters = state.firing ? verdict === "false" : verdict === "true";
    const waits = absenceMatters || state.pending || state.runs.some(({ provisional }) => provisional);
    const dueAt = Math.min(tellAt, waits ? this.#nextDueAt() : never);
    const [watchedBefore, dueAtBefore] = [state.watched, state.dueAt];
    state.watched = waits || state.untoldSince !== undefined ? true : undefined;
    state.dueAt = dueAt < never ? dueAt : undefined;
    this.changed ||= state.watched !== watchedBefore || state.dueAt !== dueAtBefore;
  }

  get #window(): Windowing {
    return this.#horizon.window;
  }

  get #whenAbsent(): Finding {
    const { group, seen } = this.#state;
    this.#absence ??= seen
      ? this.#context.verdicts.ofAbsence(group, this.#horizon.blank)
      : { verdict: "unknown", row: null };
    return this.#absence;
  }

  /** The newest run that has a say in the group's state. */
  get #lastCounted(): Run | undefined {
    return this.#state.runs.findLast(({ provisional, verdict }) => !provisional && verdict !== "unknown");
  }

  get #streaks(): Streak[] {
    const { verdict } = this.#whenAbsent;
    return streaksOf(this.#state.runs, this.#window, verdict === "false" || verdict === "between");
  }

  #longEnoughAt(since: number): number {
    return heldLongEnoughAt(this.#window, since, this.#context.forMs);
  }

  /** Writes a window's verdict into the timeline. Returns false if that changes nothing but its row. */
  #write({ end, verdict, row }: Observation, isNewer: boolean, isNewest: boolean): boolean {
    const state = this.#state;
    const { verdicts, now } = this.#context;
    const isAwaited = includes(awaited(this.#horizon, now), end);
    const isLow = row !== null && verdicts.restsOnLowCounts(row);
    // A verdict that is not true needs no waiting for, unless it would end something.
    const mayBeWrong = verdict === "true" ? isLow : (isLow || isAwaited) && Boolean(state.firing ?? state.pending);
    const doubtful = mayBeWrong || (verdict !== "unknown" && isOftenOverturned(state.delays, verdict === "true"));
    const known = runAt(state.runs, end);
    const run: Run = row ? { from: end, to: end, verdict, row } : { from: end, to: end, verdict };
    if (!isNewer && (known?.verdict ?? "unknown") === verdict && (doubtful || !known?.provisional)) {
      if (known?.to === end && row) known.row = row;
      return false;
    }
    if (isNewest) {
      // The windows after it were judged absent, but the group may only be late for them too.
      state.runs = outside(state.runs, { from: end, to: never }, this.#window);
      state.through = Math.min(state.through, endBefore(this.#window, end));
    }
    if (doubtful && end > state.through) run.provisional = true;
    else if (doubtful && isAwaited) return false;
    const saysNothing = verdict === "unknown" && this.#whenAbsent.verdict === "unknown";
    state.runs = (saysNothing ? outside : withRun)(state.runs, run, this.#window);
    return true;
  }

  /** `before` is the verdict that the window had. */
  #noteArrival({ end, verdict, isRevision, horizon }: Observation, before: Verdict): void {
    const state = this.#state;
    if (horizon.clocks !== "") return;
    const arrival: Arrival = { end, lateMs: isRevision ? Math.max(0, Math.ceil(this.#context.now - end)) : null };
    if (before === "true") arrival.wasTrue = true;
    else if (before !== "unknown" && verdict === "true") arrival.becameTrue = true;
    state.delays = withArrival(state.delays, arrival, state.newest, horizon.window);
  }

  #noteStraggler(end: number): void {
    const { backlog } = this.#state;
    const { now } = this.#context;
    const isSame = backlog !== undefined && now < backlog.changedAt + limits.alertWaitMsMax;
    this.#state.backlog = { changedAt: now, newest: isSame ? Math.max(backlog.newest, end) : end };
  }

  /**
   * Judges the group's absence, and its provisional verdicts, in the windows up to `limit` that have had their time.
   */
  #catchUp(horizon: Horizon, limit: number): void {
    const state = this.#state;
    const { now } = this.#context;
    this.#horizon = horizon;
    if (horizon.closed === null) return;
    const from = endAfter(horizon.window, Math.max(state.through, horizon.from));
    const held = awaited(horizon, now).find(({ to }) => to >= from)?.from ?? never;
    const arrived = state.delays ? now - usualDelayMs(state.delays) : never;
    const to = endBy(horizon.window, Math.min(limit, horizon.closed, arrived, held - 1));
    if (to < from) return;

    for (const { provisional, ...run } of state.runs.filter((each) => each.provisional && each.from <= to))
      this.#put({ ...run, to: Math.min(run.to, to) });
    const { verdict, row } = this.#whenAbsent;
    for (const gap of verdict === "unknown" ? [] : gapsIn(state.runs, { from, to }, this.#window)) {
      this.#put({ ...gap, verdict, ...(row && { row }) });
      for (const unseen of this.#unseenIn(gap)) this.#put({ ...unseen, verdict: "unknown" });
    }
    state.through = to;
    this.changed = true;
    this.#decide(from);
  }

  #put(run: Run): void {
    this.#state.runs = withRun(this.#state.runs, run, this.#window);
  }

  #unseenIn(gap: Ends): Ends[] {
    const horizon = this.#horizon;
    return horizon.unseen
      .map(({ from, to }) => ({
        from: Math.max(gap.from, endAfter(horizon.window, from - 1)),
        to: Math.min(gap.to, endBy(horizon.window, to)),
      }))
      .filter(({ from, to }) => from <= to);
  }

  /** Fires or resolves the group, if the windows from `from` on call for that. */
  #decide(from: number): void {
    const state = this.#state;
    const { now } = this.#context;
    const last = this.#lastCounted;
    if (state.firing && last?.verdict === "false" && last.to >= from)
      this.#tell(resolve(state, { time: Math.max(last.from, from), row: last.row ?? null }));

    const streak = this.#streaks.at(-1);
    const holds = streak !== undefined && streak.through === undefined;
    if (holds && !state.firing) {
      const time = Math.max(from, endAfter(this.#window, this.#longEnoughAt(streak.since) - 1));
      const row = streak.last.row ?? null;
      if (time <= Math.max(state.through, streak.last.to))
        this.#tell(fire(state, { since: streak.since, time, row }, now));
    }
    state.pending = holds && !state.firing ? true : undefined;
    if (!state.firing || !streak || streak.episode.at(-1)!.to < last!.to) return;
    for (const run of streak.episode) run.told = true;
    state.firing.row = keptRow(streak.last.row) ?? state.firing.row;
  }

  /** Tells of the episodes that lasted long enough, and were over before they were known. Returns when it next may. */
  #tellOfEarlier(): number {
    const state = this.#state;
    const { now } = this.#context;
    const isUntold = ({ since, through, episode }: Streak) =>
      through !== undefined && through >= this.#longEnoughAt(since) && !episode.some(({ told }) => told);
    const streaks = this.#streaks.filter(isUntold);
    state.untoldSince = streaks.length > 0 ? (state.untoldSince ?? now) : undefined;
    if (state.untoldSince === undefined) return never;
    const { changedAt = 0, newest } = state.backlog ?? {};
    // A backlog that ends on true windows may go on in another request, and show that they did not last.
    const mayGoOn = streaks.some(({ since, last }) => last.to === newest && last.to < this.#longEnoughAt(since));
    const quietAt = this.#horizon.rebuilding || mayGoOn ? never : Math.max(state.untoldSince, changedAt) + quietMs;
    const tellAt = Math.min(state.untoldSince + limits.alertWaitMsMax, quietAt);
    if (tellAt > now) return tellAt;

    const { group } = state;
    for (const streak of streaks) {
      if (!isUntold(streak)) continue;
      const { since, last, episode } = streak;
      const about = { key: groupKeyOf(group), group, row: last.row ?? null, since, time: last.to };
      this.#tell({ ...about, state: "firing", late: true, past: true });
      for (const run of episode) run.told = true;
    }
    state.untoldSince = undefined;
    this.changed = true;
    return never;
  }

  #tell(change: Change): void {
    const { clocks, window, waitMs, incomplete } = this.#horizon;
    const { now, changes } = this.#context;
    if (clocks === "" && now - change.time > window.lengthMs + waitMs) change.late = true;
    if (includes(incomplete, change.time)) change.complete = false;
    changes.push(change);
  }

  /** When the next window that has closed will have had its time. In whole seconds, so that groups share an alarm. */
  #nextDueAt(): number {
    const horizon = this.#horizon;
    const end = endAfter(horizon.window, Math.max(this.#state.through, horizon.from));
    if (horizon.closed === null || end > horizon.closed) return never;
    const heldUntil = awaited(horizon, this.#context.now).find(({ from, to }) => from <= end && end <= to)?.until ?? 0;
    return (
      Math.ceil(Math.max(heldUntil, this.#state.delays ? end + usualDelayMs(this.#state.delays) : 0) / 1000) * 1000
    );
  }

  /** Drops the rows that no message will need, and keeps the timeline within its limit. */
  #trim(): void {
    const state = this.#state;
    for (const run of state.runs) {
      const mayBeTold = run.provisional || (run.verdict === "true" && (!run.told || state.pending));
      run.row = mayBeTold ? keptRow(run.row) : undefined;
    }
    const { runs, forgotten } = shortened(joined(state.runs, this.#window), this.#context.runsMax);
    state.runs = runs;
    if (state.backlog && this.#context.now >= state.backlog.changedAt + limits.alertWaitMsMax)
      state.backlog = undefined;
    // Without those runs, an episode that has been told of could be told of again.
    if (forgotten !== undefined) state.forgotten = forgotten;
  }
}
