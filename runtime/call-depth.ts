/**
 * The platform allows 16. One is left for the multicast Worker, which cannot wait, and one for whatever stands before
 * the Worker.
 */
const depthMax = 14;

/** How deep each kind of event is that comes with no depth of its own. */
export const depths = { worker: 1, alarm: 1, fromWorker: 2 } as const;

/**
 * How deep an object's calls are. The platform charges each to the last request that arrived, whichever it serves. So
 * objects that call each other while both are busy get deeper with every exchange: the copies of a register do, and a
 * gateway that subscribes while it is being delivered to. An alarm starts from the top again.
 */
export class CallDepth {
  #current: number = depths.alarm;
  #shallower: { promise: Promise<void>; resolve(): void } | undefined;

  /** That of a call made now. */
  get next(): number {
    return this.#current + 1;
  }

  get tooDeep(): boolean {
    return this.next > depthMax;
  }

  arrived(depth: number): void {
    this.#current = depth;
    if (this.tooDeep) return;
    this.#shallower?.resolve();
    this.#shallower = undefined;
  }

  /** Resolves when an event arrives from which calls can be made. */
  shallower(): Promise<void> {
    if (!this.#shallower) {
      let resolve!: () => void;
      const promise = new Promise<void>((settle) => {
        resolve = settle;
      });
      this.#shallower = { promise, resolve };
    }
    return this.#shallower.promise;
  }
}
