import type { TurnContext } from "./turn-context.ts";
import type { WindowCloser } from "./window-closer.ts";

/** The steps of one turn, after which other events may run. A seal's caller is waiting, so its turns are longer. */
export const turnSteps = { usual: 500_000, seal: 20_000_000 } as const;

type Job = (closer: WindowCloser, stepsMax: number) => number;

/**
 * Decides what a rendezvous works on. Closing windows comes first, then open results, revisions and rebuilds. Among queries,
 * the one that has had the fewest steps goes next, so a costly query delays a cheap one by one result at most.
 */
export class Scheduler {
  /** By query id, the steps that each query has had since all were last up to date. */
  readonly #served = new Map<string, number>();
  /** When open results and revisions last had a turn. */
  #optionalAt = Number.NEGATIVE_INFINITY;

  /** Returns false if work is still due. */
  runTurn(closers: WindowCloser[], turn: TurnContext, steps: number): boolean {
    const budget = { left: steps };
    const closing = this.#share(closers, budget, (closer, stepsMax) => closer.closeNext(turn, stepsMax));
    // A query that is catching up may delay the others' open results and revisions by one epoch at most.
    if (budget.left <= 0 && turn.now < this.#optionalAt + turn.epochMs) return false;
    this.#optionalAt = turn.now;
    budget.left = Math.max(budget.left, steps / 2);
    const idle = closers.filter((closer) => !closing.includes(closer));
    const unfinished = [
      ...closing,
      ...this.#share(idle, budget, (closer, stepsMax) => closer.publishOpen(turn, stepsMax)),
      ...this.#share(idle, budget, (closer, stepsMax) => closer.reviseNext(turn, stepsMax)),
      ...this.#share(idle, budget, (closer, stepsMax) => closer.rebuilds.publishNext(turn, stepsMax)),
    ];
    if (unfinished.length === 0) this.#served.clear();
    return unfinished.length === 0;
  }

  /** Runs `job` for each query in fair order until the budget is spent. Returns those that may have more to do. */
  #share(closers: WindowCloser[], budget: { left: number }, job: Job): WindowCloser[] {
    const served = ({ query }: WindowCloser) => this.#served.get(query.id) ?? 0;
    const rank = (closer: WindowCloser) => served(closer) + closer.closingSteps;
    const waiting = closers.toSorted((left, right) => rank(left) - rank(right));
    while (waiting.length > 0 && budget.left > 0) {
      const closer = waiting.shift()!;
      const steps = job(closer, budget.left);
      if (steps === 0) continue;
      budget.left -= steps;
      this.#served.set(closer.query.id, served(closer) + steps);
      waiting.splice(waiting.findLastIndex((other) => rank(other) <= rank(closer)) + 1, 0, closer);
    }
    return waiting;
  }
}
