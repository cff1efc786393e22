import type { TimeSpan } from "../../../core/archive/spans.ts";
import type { Scanned } from "../../../core/protocol/data/archive.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { QueryEntry } from "../../../core/protocol/metadata/directory.ts";
import type { Flag, Result } from "../../../core/protocol/schemas/replies.ts";
import type { StepMeter } from "../../../core/sql/cost.ts";
import type { DerivedPlan, WindowTuples } from "../../../core/sql/plan/derived/plan.ts";
import { isWindowOf } from "../../../core/windows/bounds.ts";
import { fanOut } from "../../../runtime/calls.ts";
import type { Caller } from "../../../runtime/port.ts";
import { resultHistory } from "../../queries/results/results.ts";
import { EarlierRows } from "./earlier-rows.ts";
import { joinTerms, QueryStates } from "./query-states.ts";

const stepsPerCharacter = 1;

/** One input window of a plan, and what its inputs' results say of themselves. */
export interface JoinedWindow extends WindowTuples {
  complete: boolean;
  flags: Flag[];
  characters: number;
}

/** Reads the histories of a plan's inputs side by side, and joins them a window at a time. */
export class Histories {
  /** Rows and characters. */
  readonly scanned: Scanned = { readings: 0, bytes: 0 };
  readonly warnings = new Set<string>();
  /** Only for a plan with LAG, once it has read some windows. */
  earlier: EarlierRows | undefined;
  readonly #caller: Caller;
  readonly #plan: DerivedPlan;
  readonly #entries: QueryEntry[];
  readonly #meter: StepMeter;
  readonly #states: QueryStates;

  constructor(caller: Caller, plan: DerivedPlan, entries: QueryEntry[], meter: StepMeter) {
    this.#caller = caller;
    this.#plan = plan;
    this.#entries = entries;
    this.#meter = meter;
    this.#states = new QueryStates(caller, entries);
  }

  /** Every input has closed the windows that end by this time. */
  async closedThrough(): Promise<number> {
    return (await this.#states.of(this.#entries)).through;
  }

  /** The input windows that start in `span` and in which some input has a result, oldest first. */
  async *windows(span: TimeSpan): AsyncGenerator<JoinedWindow> {
    const { blanks } = await this.#states.of(this.#entries);
    const readers = this.#entries.map(({ name }) => this.#results(name, span));
    if (this.#plan.lag)
      this.earlier = new EarlierRows(this.#caller, this.#entries[0]!, this.#plan, span.from, this.#meter);
    const heads = await fanOut(readers, async (reader) => (await reader.next()).value);
    for (;;) {
      const start = Math.min(...heads.map((head) => head?.start ?? Number.POSITIVE_INFINITY));
      if (!Number.isFinite(start)) return;
      const rows = new Map(blanks);
      const window = { start, complete: true, flags: [] as Flag[], characters: 0 };
      for (const [index, head] of heads.entries()) {
        if (head?.start !== start) continue;
        rows.set(this.#entries[index]!.name, head.result.rows);
        window.complete &&= head.result.complete;
        window.flags.push(...head.result.flags);
        window.characters += head.characters;
        heads[index] = (await readers[index]!.next()).value;
      }
      if (this.earlier) {
        const { complete, lacks } = await this.earlier.addTo(rows.get(this.#entries[0]!.name)!, start, window);
        window.complete &&= complete;
        if (lacks) window.flags.push("started_midway");
      }
      const joined = this.#plan.branches.map((branch) => joinTerms(branch, rows, start));
      if (joined.some(({ truncated }) => truncated)) window.flags.push("truncated");
      yield { ...window, branches: joined.map(({ tuples }) => tuples) };
    }
  }

  async *#results(name: string, span: TimeSpan) {
    let after: string | null = null;
    do {
      const page = await resultHistory(this.#caller, name, { ...span, limit: limits.resultsPerPageMax, after });
      for (const json of page.results) {
        this.#meter.spend(json.length * stepsPerCharacter);
        const result: Result = JSON.parse(json);
        const start = Date.parse(result.start);
        this.scanned.readings += result.rows.length;
        this.scanned.bytes += json.length;
        if (isWindowOf(this.#plan.inputWindow, { start, end: Date.parse(result.end) }))
          yield { start, result, characters: json.length };
        else this.warnings.add(`Query ${name} had another WINDOW in part of this range. Those results are left out.`);
      }
      after = page.next as string | null;
    } while (after !== null);
  }
}
