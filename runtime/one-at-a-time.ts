import type { Port } from "./port.ts";

/** Keeps a piece of asynchronous work from overlapping with itself. Callers that come while it runs share that run. */
export class OneAtATime<Result = void> {
  #run: Promise<Result> | undefined;
  #busy = false;

  /** True from the moment that the work is called until it has settled. */
  get busy(): boolean {
    return this.#busy;
  }

  /**
   * Starts `work`, or joins the run that is under way. It is no longer `busy` when the result arrives.
   * Work that can come back here before its first await must check `busy`, since it has no run to join yet.
   */
  run(work: () => Promise<Result>): Promise<Result> {
    if (!this.#busy) this.#run = this.#start(work);
    return this.#run!;
  }

  /** As `run`, for work that nobody waits for: the port keeps the object alive until it ends. */
  start(port: Pick<Port, "background">, work: () => Promise<Result>): void {
    if (!this.#busy) port.background(this.run(work));
  }

  async #start(work: () => Promise<Result>): Promise<Result> {
    this.#busy = true;
    try {
      return await work();
    } finally {
      this.#busy = false;
    }
  }
}
