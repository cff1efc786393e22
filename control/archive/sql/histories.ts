import { notFound } from "../../../cluster/errors.ts";
import type { TimeSpan } from "../../../core/archive/spans.ts";
import { resultPlanOf } from "../../../core/folds/query-set.ts";
import { getOrCreate } from "../../../core/lists.ts";
import { hashJoin, type Relation } from "../../../core/planner/execute/hash-join.ts";
import type { Scanned } from "../../../core/protocol/data/archive.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { closedThrough, type QueryEntry } from "../../../core/protocol/metadata/directory.ts";
import type { Flag, Result } from "../../../core/protocol/schemas/replies.ts";
import type { StepMeter } from "../../../core/sql/cost.ts";
import type { Branch, DerivedPlan, WindowTuples } from "../../../core/sql/plan/derived/plan.ts";
import type { Row } from "../../../core/sql/plan/plan.ts";
import { isWindowOf } from "../../../core/windows/bounds.ts";
import { fanOut } from "../../../runtime/calls.ts";
import type { Caller } from "../../../runtime/port.ts";
import { requireQueryEntry, resolveQuery, resultHistory } from "../../queries/results/results.ts";

const stepsPerCharacter = 1;

/** One input window of a plan, and what its inputs' results say of themselves. */
export interface JoinedWindow extends WindowTuples {
  complete: boolean;
  flags: Flag[];
  characters: number;
}

interface InputState {
  /** The rows of a window with no readings, which history leaves out. */
  blank: Row[];
  /** The windows that end by this time are closed. */
  through: number;
}

/** Reads the histories of a plan's inputs side by side, and joins them a window at a time. */
export class Histories {
  /** Rows and characters. */
  readonly scanned: Scanned = { readings: 0, bytes: 0 };
  readonly warnings = new Set<string>();
  readonly #caller: Caller;
  readonly #plan: DerivedPlan;
  readonly #entries: QueryEntry[];
  readonly #meter: StepMeter;
  readonly #states = new Map<string, Promise<InputState>>();

  constructor(caller: Caller, plan: DerivedPlan, entries: QueryEntry[], meter: StepMeter) {
    this.#caller = caller;
    this.#plan = plan;
    this.#entries = entries;
    this.#meter = meter;
  }

  /** Every input has closed the windows that end by this time. */
  async closedThrough(): Promise<number> {
    return (await this.#statesOf(this.#entries)).through;
  }

  /** The input windows that start in `span` and in which some input has a result, oldest first. */
  async *windows(span: TimeSpan): AsyncGenerator<JoinedWindow> {
    const { blanks } = await this.#statesOf(this.#entries);
    const readers = this.#entries.map(({ name }) => this.#results(name, span));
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
      const joined = this.#plan.branches.map((branch) => joinTerms(branch, rows));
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

  async #statesOf(inputs: { name: string }[]) {
    const states = await fanOut(inputs, ({ name }) => getOrCreate(this.#states, name, () => this.#stateOf(name)));
    const blanks = new Map(states.map(({ blank }, index) => [inputs[index]!.name, blank]));
    return { blanks, through: Math.min(...states.map(({ through }) => through)) };
  }

  async #stateOf(name: string): Promise<InputState> {
    const caller = this.#caller;
    const entry = this.#entries.find((known) => known.name === name) ?? (await requireQueryEntry(caller, name));
    const plan = resultPlanOf(entry);
    if (plan.kind === "aggregate") {
      const directory = (await resolveQuery(caller, entry))?.directory;
      if (!directory) throw notFound("query", name);
      return { blank: plan.finish(undefined).rows, through: closedThrough(directory, caller.now()) };
    }
    const { blanks, through } = await this.#statesOf(entry.inputs);
    const window = { start: 0, branches: plan.branches.map((branch) => joinTerms(branch, blanks).tuples) };
    return { blank: plan.finish(plan.rollsUp ? [] : [window], limits.groupsMax).rows, through };
  }
}

/** Joins a branch's terms in the order written, each with its own filter applied first. `rows` is by input. */
function joinTerms(branch: Branch, rows: ReadonlyMap<string, Row[]>) {
  const [first, ...rest] = branch.terms.map(({ input, filter }, term): Relation => {
    const passed = rows.get(input)!.filter((row) => filter?.passes(row) ?? true);
    return { terms: [term], tuples: passed.map((row) => [row]) };
  });
  let [joined, truncated] = [first!, false];
  for (const next of rest) {
    const terms = [...joined.terms, ...next.terms];
    const step = hashJoin(branch, [joined, next], terms, limits.joinRowsMax);
    joined = { terms, tuples: step.tuples };
    truncated ||= step.truncated;
  }
  return { tuples: joined.tuples, truncated };
}
