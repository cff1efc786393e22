import type { TurnContext } from "./turn-context.ts";
import type { WindowCloser } from "./window-closer.ts";

/** The steps of one turn, after which other events get theirs. A seal has its caller waiting, so it takes longer ones. */
export const turnSteps = { usual: 500_000, seal: 20_000_000 } as const;

type Job = (timeline: WindowCloser, stepsMax: number) => number;

/**
 * Decides what a rendezvous works on. Closing windows comes first, then open results, then revisions. Among queries,
 * the one that has had least goes next, so a costly query holds up a cheap one for one result at most.
 */
export class Scheduler {
  /** By query id, the steps that each has had since all were last up to date. */
  readonly #served = new Map<string, number>();
  #optionalAt = Number.NEGATIVE_INFINITY;

  /** False if there is more to do at once. */
  runTurn(timelines: WindowCloser[], moment: TurnContext, steps: number): boolean {
    const turn = { left: steps };
    const closing = this.#share(timelines, turn, (timeline, stepsMax) => timeline.closeNext(moment, stepsMax));
    // A query that is catching up must not keep the others from their subscribers for long.
    if (turn.left <= 0 && moment.now < this.#optionalAt + moment.epochMs) return false;
    this.#optionalAt = moment.now;
    turn.left = Math.max(turn.left, steps / 2);
    const idle = timelines.filter((timeline) => !closing.includes(timeline));
    const unfinished = [
      ...closing,
      ...this.#share(idle, turn, (timeline, stepsMax) => timeline.publishOpen(moment, stepsMax)),
      ...this.#share(idle, turn, (timeline, stepsMax) => timeline.reviseNext(moment, stepsMax)),
    ];
    if (unfinished.length === 0) this.#served.clear();
    return unfinished.length === 0;
  }

  /** Returns those that may have more of the job to do. */
  #share(timelines: WindowCloser[], turn: { left: number }, job: Job): WindowCloser[] {
    const served = ({ query }: WindowCloser) => this.#served.get(query.id) ?? 0;
    const place = (timeline: WindowCloser) => served(timeline) + timeline.closingSteps;
    const waiting = timelines.toSorted((left, right) => place(left) - place(right));
    while (waiting.length > 0 && turn.left > 0) {
      const timeline = waiting.shift()!;
      const steps = job(timeline, turn.left);
      if (steps === 0) continue;
      turn.left -= steps;
      this.#served.set(timeline.query.id, served(timeline) + steps);
      waiting.splice(waiting.findLastIndex((other) => place(other) <= place(timeline)) + 1, 0, timeline);
    }
    return waiting;
  }
}
