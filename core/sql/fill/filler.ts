import type { TimeSpan } from "../../archive/spans.ts";
import { getOrCreate } from "../../lists.ts";
import { mayLackRows } from "../../protocol/data/result.ts";
import type { Result } from "../../protocol/schemas/replies.ts";
import { endOfWindow, firstEndingAfter, startAfter, type Windowing } from "../../windows/bounds.ts";
import { getColumn, type Row } from "../plan/plan.ts";
import { type FillPlan, filledRow, type Neighbour } from "./fill-plan.ts";

interface Group {
  sample: Row;
  /** Whether it gets a row in every window. */
  listed: boolean;
  before?: Neighbour;
  inside: Neighbour[];
  after?: Neighbour;
}

/**
 * Gives every group a row in every window of a span. It takes the span's results, and those on either side of it, each
 * lot oldest first. Of the latter it keeps only one row for each group.
 */
export class Filler {
  readonly #plan: FillPlan;
  readonly #window: Windowing;
  readonly #maxGapMs: number;
  readonly #groups = new Map<string, Group>();
  readonly #results = new Map<number, Result>();
  readonly #carries: boolean;
  readonly #interpolates: boolean;
  /** Roughly, the size of the groups' keys and of the rows that it keeps from outside the span. */
  characters = 0;

  constructor(plan: FillPlan, window: Windowing, maxGapMs: number) {
    this.#plan = plan;
    this.#window = window;
    this.#maxGapMs = maxGapMs;
    const uses = (way: string) => plan.columns.some(({ kind, fill }) => kind === "level" && fill === way);
    this.#carries = uses("previous");
    this.#interpolates = uses("linear");
    if (plan.keys.length === 0) this.#groupOf({}).listed = true;
  }

  get groupCount(): number {
    return [...this.#groups.values()].filter(({ listed }) => listed).length;
  }

  /** The starts of the results that may give values to the windows with these starts. */
  reachOf({ from, to }: TimeSpan): TimeSpan {
    const window = this.#window;
    return {
      from: this.#carries || this.#interpolates ? firstEndingAfter(window, from - this.#maxGapMs - 1) : from,
      to: this.#interpolates ? endOfWindow(window, firstEndingAfter(window, to)) + this.#maxGapMs : to,
    };
  }

  /** Lists a result's groups, wherever it lies. */
  list({ rows }: Result): void {
    for (const row of rows) this.#groupOf(row).listed = true;
  }

  add(result: Result): void {
    this.list(result);
    this.#results.set(Date.parse(result.start), result);
    for (const neighbour of neighboursIn(result)) this.#groupOf(neighbour.row).inside.push(neighbour);
  }

  /** A group whose value is carried as far as `rangeFrom` is listed, though it may have no later row. */
  addEarlier(result: Result, rangeFrom: number): void {
    for (const neighbour of neighboursIn(result)) {
      const group = this.#groupOf(neighbour.row);
      group.before = neighbour;
      group.listed ||= this.#carries && rangeFrom - neighbour.end < this.#maxGapMs;
    }
  }

  addLater(result: Result): void {
    for (const neighbour of neighboursIn(result)) this.#groupOf(neighbour.row).after ??= neighbour;
  }

  /** A result for each window. `from` is a start, and `blankOf` makes the result of a window that had none. */
  *results({ from, to }: TimeSpan, blankOf: (window: TimeSpan) => Result): Generator<Result> {
    const listed = [...this.#groups.values()].filter((group) => group.listed);
    const cursors = listed.map((group) => ({ group, next: 0 }));
    for (let start = from; start < to; start = startAfter(this.#window, start)) {
      const result = this.#results.get(start) ?? blankOf({ from: start, to: endOfWindow(this.#window, start) });
      const rows = [...result.rows];
      for (const cursor of mayLackRows(result.flags) ? [] : cursors) {
        const { sample, before, inside, after } = cursor.group;
        while (cursor.next < inside.length && inside[cursor.next]!.start < start) cursor.next++;
        if (inside[cursor.next]?.start === start) continue;
        rows.push(this.#fill(start, sample, inside[cursor.next - 1] ?? before, inside[cursor.next] ?? after));
      }
      const other = result.other && { other: this.#plan.shown(result.other) };
      yield { ...result, rows: this.#plan.arrange(rows, start).map(this.#plan.shown), ...other };
    }
  }

  #fill(start: number, sample: Row, before: Neighbour | undefined, after: Neighbour | undefined): Row {
    const previous = before && start - before.end < this.#maxGapMs ? before : undefined;
    const bridges = before && after && after.start - before.end <= this.#maxGapMs;
    return filledRow(this.#plan, { start, sample, previous, between: bridges ? [before, after] : undefined });
  }

  #groupOf(row: Row): Group {
    const key = JSON.stringify(this.#plan.keys.map((name) => getColumn(row, name)));
    return getOrCreate(this.#groups, key, () => {
      this.characters += key.length + 2 * JSON.stringify(row).length;
      return { sample: row, listed: false, inside: [] };
    });
  }
}

function neighboursIn(result: Result): Neighbour[] {
  const [start, end] = [Date.parse(result.start), Date.parse(result.end)];
  return result.rows.map((row) => ({ start, end, row }));
}
