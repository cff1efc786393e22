import { notFound } from "../../../cluster/errors.ts";
import { resultPlanOf } from "../../../core/folds/query-set.ts";
import { getOrCreate } from "../../../core/lists.ts";
import type { Relation } from "../../../core/planner/execute/hash-join.ts";
import { joinStep } from "../../../core/planner/execute/left-join.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { closedThrough, type Directory, type QueryEntry } from "../../../core/protocol/metadata/directory.ts";
import { tuningOf } from "../../../core/protocol/metadata/settings.ts";
import { type Traits, traitsOf } from "../../../core/sql/fill/kinds.ts";
import type { Branch } from "../../../core/sql/plan/derived/plan.ts";
import type { Row } from "../../../core/sql/plan/plan.ts";
import { fanOut } from "../../../runtime/calls.ts";
import type { Caller } from "../../../runtime/port.ts";
import { type FoundQuery, requireQueryEntry, resolveQuery } from "../../queries/results/results.ts";

export interface QueryState {
  /** The rows of a window with no readings, which history leaves out. */
  blank: Row[];
  /** The windows that end by this time are closed. */
  through: number;
  /** The streams that it reads, directly or not. */
  streams: Directory[];
  /** The queries of those streams that it reads, or itself if it is one. */
  roots: FoundQuery[];
  traits: Traits;
}

export function shortestMaxGapOf(streams: readonly Directory[]): number {
  return Math.min(...streams.map(({ settings }) => tuningOf(settings).maxGapMs));
}

/** Works out what queries' histories do not say, each once. */
export class QueryStates {
  readonly #caller: Caller;
  readonly #entries: QueryEntry[];
  readonly #states = new Map<string, Promise<QueryState>>();

  /** `entries` are those that are at hand. Others are read from the catalog. */
  constructor(caller: Caller, entries: QueryEntry[]) {
    this.#caller = caller;
    this.#entries = entries;
  }

  /** `blanks` and `traits` are by name, and `through` holds for all. */
  async of(queries: { name: string }[]) {
    const states = await fanOut(queries, ({ name }) => this.stateOf(name));
    const blanks = new Map(states.map(({ blank }, index) => [queries[index]!.name, blank]));
    const traits = new Map(states.map((state, index) => [queries[index]!.name, state.traits]));
    const streams = new Map(states.flatMap((state) => state.streams).map((each) => [each.incarnation, each]));
    const roots = new Map(states.flatMap((state) => state.roots).map((each) => [each.entry.name, each]));
    return {
      roots: [...roots.values()],
      blanks,
      traits,
      streams: [...streams.values()],
      through: Math.min(...states.map(({ through }) => through)),
    };
  }

  stateOf(name: string): Promise<QueryState> {
    return getOrCreate(this.#states, name, () => this.#read(name));
  }

  async #read(name: string): Promise<QueryState> {
    const caller = this.#caller;
    const entry = this.#entries.find((known) => known.name === name) ?? (await requireQueryEntry(caller, name));
    const plan = resultPlanOf(entry);
    if (plan.kind === "aggregate") {
      const directory = (await resolveQuery(caller, entry))?.directory;
      if (!directory) throw notFound("query", name);
      const through = closedThrough(directory, caller.now());
      const [streams, roots] = [[directory], [{ entry, directory }]];
      return { blank: plan.finish(undefined).rows, through, streams, roots, traits: traitsOf(plan, new Map()) };
    }
    const { blanks, through, streams, roots, traits } = await this.of(entry.inputs);
    const window = { start: 0, branches: plan.branches.map((branch) => joinTerms(branch, blanks, 0).tuples) };
    const blank = plan.finish(plan.rollsUp || plan.lag ? [] : [window], limits.groupsMax).rows;
    return { blank, through, streams, roots, traits: traitsOf(plan, traits) };
  }
}

/** Joins a branch's terms in the order written, each with its own filter applied first. `rows` is by input. */
export function joinTerms(branch: Branch, rows: ReadonlyMap<string, Row[]>, start: number) {
  const [first, ...rest] = branch.terms.map(({ input, filter }, term): Relation => {
    const passed = rows.get(input)!.filter((row) => filter?.passes(row) ?? true);
    return { terms: [term], tuples: passed.map((row) => [row]) };
  });
  let [joined, truncated] = [first!, false];
  for (const next of rest) {
    const terms = [...joined.terms, ...next.terms];
    const step = joinStep(branch, [joined, next], terms, start);
    joined = { terms, tuples: step.tuples };
    truncated ||= step.truncated;
  }
  return { tuples: joined.tuples, truncated };
}
