import type { Rows } from "../../core/archive/rows.ts";
import { sizes } from "../../core/protocol/limits.ts";
import { stepsOf } from "../../core/sql/cost.ts";
import type { Plan } from "../../core/sql/plan/plan.ts";
import type { Port } from "../../runtime/port.ts";

/** A few milliseconds of work. */
const stepsPerTurn = 500_000;
/** After each turn of work that nobody is waiting for. A write needs the thread several times, and fits in this. */
export const backgroundPauseMs = 3;
/** To decode a reading, whatever is then done with it. */
const decodingSteps = 30;
/** To open a batch, however few readings it has. */
const batchSteps = 2000;

export interface Chunk extends Rows {
  /** The steps of WHERE and of long text. Those of folding are not known until WHERE has been tested. */
  steps: number;
}

/** Cuts long work into short turns, since other objects may share the scanner's thread. It counts steps, not time. */
export class Pacer {
  /** An upper bound on the work so far. */
  steps = 0;
  readonly #port: Port;
  readonly #plan: Plan;
  readonly #stepsPerReading: number;
  readonly #pauseMs: number;
  #turnEndsAt = stepsPerTurn;

  constructor(port: Port, plan: Plan, background = false) {
    this.#pauseMs = background ? backgroundPauseMs : 0;
    this.#port = port;
    this.#plan = plan;
    this.#stepsPerReading = decodingSteps + stepsOf(plan.cost.where) + stepsOf(plan.cost.fold);
  }

  /** The same rows, in order and a turn's worth at most at a time. Other events are let in between turns. */
  async *chunks({ batch, rows }: Rows): AsyncGenerator<Chunk> {
    const { where, fold } = this.#plan.cost;
    this.steps += batchSteps;
    let length = Math.min(sizes.batchReadings, Math.ceil(stepsPerTurn / this.#stepsPerReading));
    for (let start = 0; start < rows.length; ) {
      const chunk = rows.subarray(start, start + length);
      const textSteps = (where.perCharacter + fold.perCharacter) * this.#plan.longCharacters(batch, chunk);
      if (textSteps > stepsPerTurn && chunk.length > 1) {
        length = Math.ceil(chunk.length / 2);
        continue;
      }
      if (this.steps >= this.#turnEndsAt) {
        this.#turnEndsAt = this.steps + stepsPerTurn;
        await this.#port.sleep(this.#pauseMs);
      }
      this.steps += textSteps + chunk.length * this.#stepsPerReading;
      start += chunk.length;
      yield { batch, rows: chunk, steps: textSteps + chunk.length * stepsOf(where) };
    }
  }
}
