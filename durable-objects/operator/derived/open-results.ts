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

/** How long to wait for an input to send an open window's rows, before asking for them. */
const fetchAfterMs = 1000;
/** How many operators a `peek` may pass on its way to a rendezvous, to stay within the platform's call depth. */
export const peekDepthMax = 10;

/** For each input, its rows of one open window: null if it is known to have none, undefined if that is not known. */
type OpenInputs = (WindowRows | null | undefined)[];

type OpenWindow = { start: number; evaluated: EvaluatedWindow };

/** Builds a derived query's open results. Inputs' open rows are only cached, and are fetched again if they are lost. */
export class DerivedOpenResults {
  readonly #port: Port;
  readonly #closer: DerivedWindowCloser;
  readonly #inputs: OperatorInputs;
  readonly #known = new Cache<OpenInputs>();
  /** The windows that have changed since they were last published: by start, the time of the first change. */
  readonly #changed = new Map<number, number>();

  constructor(port: Port, closer: DerivedWindowCloser, inputs: OperatorInputs) {
    this.#port = port;
    this.#closer = closer;
    this.#inputs = inputs;
  }

  /** When `fetchMissing` should be called. */
  get dueAt(): number {
    return Math.min(never, ...this.#changed.values()) + fetchAfterMs;
  }

  /** Notes an input's rows. A roll-up's open windows change with closed inputs; all others change with open inputs. */
  inputChanged(input: number, rows: WindowRows): void {
    const { evaluator, closing } = this.#closer;
    if (evaluator.rollsUp === (rows.revision === 0)) return;
    const starts = evaluator.startsOf(rows.start).filter((start) => !closing.isClosed(start));
    for (const start of starts.slice(0, limits.openResultsMax)) {
      if (!evaluator.rollsUp) this.#remember(start, Object.assign(this.#knownAt(start), { [input]: rows }));
      if (!this.#changed.has(start)) this.#changed.set(start, this.#port.now());
    }
  }

  /** For when the inputs stop sending open rows, since the cached ones would go stale. */
  clear(): void {
    this.#known.clear();
    this.#changed.clear();
  }

  /** Evaluates the changed windows for which every input's rows are known. */
  *takeChanged(): Generator<OpenWindow> {
    const { closing } = this.#closer;
    this.#known.clear((start) => closing.isClosed(Number(start)));
    for (const start of this.#changed.keys()) {
      const known = this.#knownAt(start);
      if (!closing.isClosed(start) && this.#unknownInputs(start, known).length > 0) continue;
      this.#changed.delete(start);
      if (!closing.isClosed(start)) yield* this.#evaluate(start, known);
    }
  }

  /** Fetches the rows that changed windows lack. If an input does not answer, the window waits for its next change. */
  async fetchMissing(): Promise<void> {
    const due = [...this.#changed].filter(([, changedAt]) => changedAt + fetchAfterMs <= this.#port.now());
    const filled = due.map(async ([start]) => {
      this.#changed.delete(start);
      const known = this.#knownAt(start);
      this.#remember(start, known);
      if (!(await this.#fetchUnknown(start, known, peekDepthMax)) || this.#knownAt(start) !== known) return;
      this.#remember(start, known);
      this.#changed.set(start, this.#port.now());
    });
    await Promise.all(filled);
  }

  /** Evaluates one window, or else the latest, from rows fetched afresh. Undefined if an input did not answer. */
  async peek(given: number | null, depthLeft: number): Promise<OpenWindow | null | undefined> {
    const closer = this.#closer;
    if (!closer.ready) return null;
    const newest: OpenInputs = [];
    if (given === null && !closer.evaluator.rollsUp && !(await this.#fetchUnknown(null, newest, depthLeft)))
      return undefined;
    const starts = [...newest.map((rows) => rows?.start), closer.latestOpen(this.#port.now())].filter(
      (each) => each !== undefined,
    );
    const start = given ?? Math.max(...starts);
    if (given === null && (starts.length === 0 || closer.closing.isClosed(start))) return null;
    // An input whose latest window is an earlier one has no rows in this window, unless the two overlap.
    const known = newest.map((rows) => (rows?.start === start ? rows : rows && rows.end > start ? undefined : null));
    if (!(await this.#fetchUnknown(start, known, depthLeft))) return undefined;
    return [...this.#evaluate(start, known)][0] ?? null;
  }

  *#evaluate(start: number, known: OpenInputs): Generator<OpenWindow> {
    const inputs = this.#inputs.current.map((_, input) => known[input] ?? undefined);
    const evaluated = this.#closer.evaluateOpen(start, inputs);
    if (!evaluated.empty || evaluated.flags.includes("stopped")) yield { start, evaluated };
  }

  #knownAt(start: number): OpenInputs {
    return this.#known.get(`${start}`) ?? [];
  }

  #remember(start: number, known: OpenInputs): void {
    this.#known.set(`${start}`, known, weigh(`${start}`, known));
  }

  #unknownInputs(start: number | null, known: OpenInputs): number[] {
    if (this.#closer.evaluator.rollsUp) return [];
    const isOpen = (input: number) => start === null || this.#closer.isOpenAt(input, start);
    return [...this.#inputs.current.keys()].filter((input) => known[input] === undefined && isOpen(input));
  }

  /** Starts all calls at once. A later call would add to the call depth of whichever request had come meanwhile. */
  async #fetchUnknown(start: number | null, known: OpenInputs, depthLeft: number): Promise<boolean> {
    const { current } = this.#inputs;
    const answered = this.#unknownInputs(start, known).map(async (input) => {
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
