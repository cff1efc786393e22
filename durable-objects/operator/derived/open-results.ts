import { askWhereLastFound } from "../../../cluster/operators/locator.ts";
import type { EvaluatedWindow } from "../../../core/planner/execute/window-evaluator.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { WindowRows } from "../../../core/protocol/messages/operators.ts";
import { never } from "../../../core/protocol/time.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import { weigh } from "../../../runtime/cache/weight.ts";
import type { Port } from "../../../runtime/port.ts";
import type { OperatorInputs } from "../inputs/operator-inputs.ts";
import type { DerivedWindowCloser } from "./window-closer.ts";

/** How long an input's open sheet is waited for, before it is asked for. */
const patienceMs = 1000;
/** Operators that a question may pass on its way to a rendezvous, within the platform's call depth. */
export const peekDepthMax = 10;

/** For each input: its open sheet, null if it is known to have none, and undefined if that is not known. */
type Known = (WindowRows | null | undefined)[];

export type OpenWindow = { start: number; made: EvaluatedWindow };

/** An operator's open windows. They live in memory alone, and what a cold start or the cache has lost of them is asked for again. */
export class DerivedOpenResults {
  readonly #port: Port;
  readonly #windows: DerivedWindowCloser;
  readonly #inputs: OperatorInputs;
  readonly #known = new Cache<Known>();
  /** When each changed, of the windows that have since subscribers last heard. */
  readonly #changed = new Map<number, number>();

  constructor(port: Port, windows: DerivedWindowCloser, inputs: OperatorInputs) {
    this.#port = port;
    this.#windows = windows;
    this.#inputs = inputs;
  }

  /** When `fill` should be called. */
  get dueAt(): number {
    return Math.min(never, ...this.#changed.values()) + patienceMs;
  }

  /** An open sheet has come or, for a window of its own, a closed one. */
  inputChanged(input: number, sheet: WindowRows): void {
    const { recipe } = this.#windows;
    if (recipe.rollsUp === (sheet.revision === 0)) return;
    const starts = recipe.startsOf(sheet.start).filter((start) => !this.#windows.isClosed(start));
    for (const start of starts.slice(0, limits.openResultsMax)) {
      if (!recipe.rollsUp) this.#keep(start, Object.assign(this.#knownAt(start), { [input]: sheet }));
      if (!this.#changed.has(start)) this.#changed.set(start, this.#port.now());
    }
  }

  /** Its inputs have stopped sending open sheets, so those that it has will go stale. */
  clear(): void {
    this.#known.clear();
    this.#changed.clear();
  }

  /** The windows that have changed, if it knows enough of them. */
  *takeChanged(): Generator<OpenWindow> {
    const windows = this.#windows;
    this.#known.clear((start) => windows.isClosed(Number(start)));
    for (const start of this.#changed.keys()) {
      const known = this.#knownAt(start);
      if (!windows.isClosed(start) && this.#lacking(start, known).length > 0) continue;
      this.#changed.delete(start);
      if (!windows.isClosed(start)) yield* this.#preview(start, known);
    }
  }

  /** Asks the inputs for what holds up a changed window. If they do not answer, the window waits for its next change. */
  async fetchMissing(): Promise<void> {
    const due = [...this.#changed].filter(([, changedAt]) => changedAt + patienceMs <= this.#port.now());
    const filled = due.map(async ([start]) => {
      this.#changed.delete(start);
      const known = this.#knownAt(start);
      this.#keep(start, known);
      if (!(await this.#complete(start, known, peekDepthMax)) || this.#knownAt(start) !== known) return;
      this.#keep(start, known);
      this.#changed.set(start, this.#port.now());
    });
    await Promise.all(filled);
  }

  /** One window, or else the latest, by asking the inputs afresh. Undefined if one did not answer. */
  async peek(given: number | null, depthLeft: number): Promise<OpenWindow | null | undefined> {
    const windows = this.#windows;
    if (!windows.allInputsReported) return null;
    const newest: Known = [];
    if (given === null && !windows.recipe.rollsUp && !(await this.#complete(null, newest, depthLeft))) return undefined;
    const starts = [...newest.map((sheet) => sheet?.start), windows.latestOpen(this.#port.now())].filter(
      (each) => each !== undefined,
    );
    const start = given ?? Math.max(...starts);
    if (given === null && (starts.length === 0 || windows.isClosed(start))) return null;
    // An input whose latest window is an earlier one has nothing in this, unless the two overlap.
    const known = newest.map((sheet) =>
      sheet?.start === start ? sheet : sheet && sheet.end > start ? undefined : null,
    );
    if (!(await this.#complete(start, known, depthLeft))) return undefined;
    return [...this.#preview(start, known)][0] ?? null;
  }

  *#preview(start: number, known: Known): Generator<OpenWindow> {
    const sheets = this.#inputs.current.map((_, input) => known[input] ?? undefined);
    const made = this.#windows.preview(start, sheets);
    if (!made.empty || made.flags.includes("stopped")) yield { start, made };
  }

  #knownAt(start: number): Known {
    return this.#known.get(`${start}`) ?? [];
  }

  #keep(start: number, known: Known): void {
    this.#known.set(`${start}`, known, weigh(`${start}`, known));
  }

  #lacking(start: number | null, known: Known): number[] {
    if (this.#windows.recipe.rollsUp) return [];
    const isOpen = (input: number) => start === null || this.#windows.isOpenAt(input, start);
    return [...this.#inputs.current.keys()].filter((input) => known[input] === undefined && isOpen(input));
  }

  /** All its calls start at once. A later one would be as deep as whichever request had come meanwhile, and deeper. */
  async #complete(start: number | null, known: Known, depthLeft: number): Promise<boolean> {
    const { current } = this.#inputs;
    const answered = this.#lacking(start, known).map(async (input) => {
      if (depthLeft === 0) return false;
      const request = { start, depthLeft: depthLeft - 1 };
      const reply = await askWhereLastFound(this.#port, current[input]!.operator, "peek", request);
      if (reply === "moved" || !reply.ok) return false;
      known[input] ??= reply.sheet;
      return true;
    });
    return (await Promise.all(answered)).every(Boolean);
  }
}
