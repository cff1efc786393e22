import { getOrCreate } from "../../core/lists.ts";
import { hourMs, type Reading, type Row, type RuleModel } from "./rules.ts";

/** For windows of an hour: the margin on a late group's usual delay, and the delay that counts as a backlog's. */
const marginMs = 5 * 60_000;
const backlogMs = 3 * hourMs;

type Verdict = "true" | "false" | "between" | "unknown";

/** `row` is given only where the row that has just come made the change. */
export interface Told {
  state: "firing" | "resolved";
  since: number;
  time: number;
  past: boolean;
  toldAt: number;
  row?: Row | null;
}

interface Group {
  /** By the window's end. A verdict that `waits` does not count until the group's usual delay has passed. */
  windows: Map<number, { verdict: Verdict; waits?: boolean; told?: boolean }>;
  newest: number;
  /** Up to this window, the group has had its usual delay. */
  through: number;
  /** By the window's end: how long it is waited for, and the verdicts that its late readings overturned. */
  delays: Map<number, { ms: number; overturned: boolean[] }>;
  seen: boolean;
  firingSince: number | null;
  told: Told[];
}

/**
 * What an alert should tell, by the rules in docs/alerts.md. It works from the readings that were sent, keeps every
 * window of every group, and looks through them all each time. Windows are an hour long, and are named by their ends.
 */
export class Twin {
  /** By site. An alert with no GROUP BY has the one site "". */
  readonly groups = new Map<string, Group>();
  readonly #rule: RuleModel;
  #closed = 0;
  #now = 0;

  constructor(rule: RuleModel) {
    this.#rule = rule;
  }

  /** Takes all the readings that a window has so far: when it closes, and again after each straggler. */
  takeWindow(end: number, readings: Reading[], now: number): void {
    const { query, reads } = this.#rule;
    const isRevision = end <= this.#closed;
    [this.#closed, this.#now] = [Math.max(this.#closed, end), now];
    const { rows, present } = query.answer(readings);
    const filteredOut = query.filters[reads.includes("mean") ? "mean" : "n"] ? present : [];
    const sites = query.grouped ? [...rows.map(({ site }) => site!), ...filteredOut] : [""];
    for (const site of sites) getOrCreate(this.groups, site, () => newGroup(end, !query.grouped));

    for (const [site, group] of this.groups) {
      const row = rows.find((each) => (each.site ?? "") === site);
      const had = group.newest === end ? group.windows.get(end)?.verdict : undefined;
      const lostItsRow = had === "true" || (had === "between" && group.firingSince !== null);
      if (row) this.#see(group, end, this.#orMissing(this.#verdictOn(row)), row, isRevision);
      else if (filteredOut.includes(site)) this.#see(group, end, "false", null, isRevision);
      else if (lostItsRow)
        this.#see(group, end, this.#absent(group) === "unknown" ? "false" : this.#absent(group), undefined, true);
    }
    this.passTo(now);
  }

  passTo(now: number): void {
    this.#now = now;
    for (const group of this.groups.values()) {
      this.#judgeDelayed(group, this.#closed);
      this.#tellOfEarlier(group);
    }
  }

  #verdictOn(row: Row): Verdict {
    const { holds, clears = (each: Row) => (holds(each) === null ? null : !holds(each)) } = this.#rule;
    if (holds(row)) return "true";
    if (clears(row)) return "false";
    return holds(row) === null && clears(row) === null ? "unknown" : "between";
  }

  #orMissing(verdict: Verdict): Verdict {
    return verdict === "unknown" && this.#rule.missing === "resolve" ? "false" : verdict;
  }

  #absent({ seen }: Group): Verdict {
    if (!seen) return "unknown";
    const verdict = this.#verdictOn({ mean: null, n: 0 });
    return this.#orMissing(verdict === "true" || !this.#rule.reads.includes("mean") ? verdict : "unknown");
  }

  /** `row` is null for a group that was filtered out, and undefined for one whose row has gone. */
  #see(group: Group, end: number, verdict: Verdict, row: Row | null | undefined, isRevision: boolean): void {
    this.#judgeDelayed(group, end - hourMs);
    if (row && !group.seen) group.through = Math.min(group.through, end - hourMs);
    group.seen ||= Boolean(row);
    const [isNewer, isNewest] = [end > group.newest, end >= group.newest];
    const known = group.windows.get(end);
    const counted = row === undefined && this.#rule.reads.includes("n") ? { mean: null, n: 0 } : row;
    const isLow = Boolean(counted) && this.#verdictOn({ ...counted!, n: 1e12 }) !== this.#verdictOn(counted!);
    const isActive = group.firingSince !== null || this.#streaks(group).at(-1)?.isOpen === true;
    const isDoubted =
      verdict !== "unknown" && lastDelays(group).some(({ overturned }) => overturned.includes(verdict === "true"));
    const waits = isDoubted || (isLow && (verdict === "true" || isActive));
    const isOverturned = (known?.verdict ?? "unknown") !== verdict;
    if (!isNewer && !isOverturned && (waits || !known?.waits)) return;

    group.newest = Math.max(group.newest, end);
    if (isNewest) {
      for (const later of group.windows.keys()) if (later > end) group.windows.delete(later);
      group.through = Math.min(group.through, end - hourMs);
    }
    group.windows.set(end, { verdict, waits: waits && end > group.through });
    if (verdict === "unknown" && this.#absent(group) === "unknown") group.windows.delete(end);
    if (isNewer || isOverturned) this.#noteDelay(group, end, isRevision, isNewer ? undefined : known?.verdict, verdict);
    const lastCounted = this.#counted(group).findLast(([, each]) => each.verdict !== "unknown")?.[0] ?? end;
    if (isNewest || lastCounted <= end) this.#decide(group, end, row);
    else if (isActive && group.firingSince === null) this.#decide(group, lastCounted);
  }

  #noteDelay(group: Group, end: number, isRevision: boolean, before: Verdict | undefined, after: Verdict): void {
    const kept = [...group.delays].sort(([left], [right]) => left - right).slice(-10);
    group.delays = new Map(kept.filter(([, { ms }]) => isRevision || ms <= backlogMs));
    const delay = getOrCreate(group.delays, end, () => ({ ms: 0, overturned: [] }));
    if (isRevision) delay.ms = this.#now - end + marginMs;
    if (before === "true") delay.overturned.push(true);
    else if (before && before !== "unknown" && after === "true") delay.overturned.push(false);
  }

  /** Judges the windows up to `last` for which the group has had its usual delay. */
  #judgeDelayed(group: Group, last: number): void {
    const delayMs = Math.max(0, ...lastDelays(group).map(({ ms }) => ms));
    const first = group.through + hourMs;
    for (let end = first; end <= last && end + delayMs <= this.#now; end += hourMs) {
      const absent = this.#absent(group);
      const known = group.windows.get(end) ?? (absent === "unknown" ? undefined : { verdict: absent });
      if (known) group.windows.set(end, { ...known, waits: false });
      group.through = end;
    }
    if (group.through >= first) this.#decide(group, first);
  }

  /** `first` is the first window that has just been judged. */
  #decide(group: Group, first: number, row?: Row | null): void {
    const verdicts = this.#counted(group).filter(([, { verdict }]) => verdict !== "unknown");
    const lastTrue = verdicts.findLast(([, { verdict }]) => verdict !== "false")?.[0] ?? 0;
    const falseEnds = verdicts.map(([end]) => end).filter((end) => end > lastTrue && end >= first);
    const made = row === undefined ? {} : { row };
    if (group.firingSince !== null && falseEnds.length > 0) {
      this.#tell(group, { state: "resolved", since: group.firingSince, time: falseEnds[0]!, past: false, ...made });
      group.firingSince = null;
    }
    const streak = this.#streaks(group).at(-1);
    if (group.firingSince === null && streak?.isOpen) {
      const time = Math.max(first, streak.since + this.#rule.forMs);
      if (time <= Math.max(group.through, streak.last)) {
        this.#tell(group, {
          state: "firing",
          since: streak.since,
          time,
          past: false,
          ...(streak.last === first && made),
        });
        group.firingSince = streak.since;
      }
    }
    if (group.firingSince !== null)
      for (const window of this.#episodeAt(group, verdicts.at(-1)?.[0] ?? 0)) window.told = true;
  }

  #tellOfEarlier(group: Group): void {
    for (const { since, last, through, isOpen } of this.#streaks(group)) {
      const episode = this.#episodeAt(group, since);
      if (isOpen || through - since < this.#rule.forMs || episode.some(({ told }) => told)) continue;
      this.#tell(group, { state: "firing", since, time: last, past: true });
      for (const window of episode) window.told = true;
    }
  }

  #tell(group: Group, told: Omit<Told, "toldAt">): void {
    group.told.push({ ...told, toldAt: this.#now });
  }

  /** The verdicts that count, oldest first. */
  #counted({ windows }: Group) {
    return [...windows].filter(([, { waits }]) => !waits).sort(([left], [right]) => left - right);
  }

  /** The windows around this one that are not parted from it by a false one. */
  #episodeAt(group: Group, end: number) {
    const counted = this.#counted(group);
    const falseEnds = counted.filter(([, { verdict }]) => verdict === "false").map(([each]) => each);
    const isParted = (other: number) =>
      falseEnds.some((each) => each >= Math.min(end, other) && each <= Math.max(end, other));
    return counted.filter(([other]) => !isParted(other)).map(([, window]) => window);
  }

  /** The stretches over which the condition held, from their first true window to the one before it no longer did. */
  #streaks(group: Group) {
    const streaks: { since: number; last: number; through: number; isOpen: boolean }[] = [];
    const ends = [...group.windows.keys()];
    for (let end = Math.min(...ends); end <= Math.max(...ends); end += hourMs) {
      const window = group.windows.get(end);
      const gap = this.#absent(group) === "true" ? "unknown" : this.#absent(group);
      const verdict = window ? (window.waits ? "unknown" : window.verdict) : gap;
      const open = streaks.find(({ isOpen }) => isOpen);
      if (verdict === "true" && !open) streaks.push({ since: end, last: end, through: end, isOpen: true });
      else if (open && (verdict === "false" || verdict === "between")) open.isOpen = false;
      else if (open) Object.assign(open, { through: end, last: verdict === "true" ? end : open.last });
    }
    return streaks;
  }
}

function lastDelays({ delays }: Group) {
  return [...delays]
    .sort(([left], [right]) => left - right)
    .slice(-10)
    .map(([, delay]) => delay);
}

function newGroup(end: number, seen: boolean): Group {
  return { windows: new Map(), newest: 0, through: end - hourMs, delays: new Map(), seen, firingSince: null, told: [] };
}
