/**
 * The platform allows a chain of 16 calls. One is kept for the multicast Worker, which cannot wait for a shallower
 * event, and one for a proxy in front of our Worker.
 */
const depthMax = 14;

/** The depth of each kind of event that does not carry its own. */
export const depths = { worker: 1, alarm: 1, fromWorker: 2 } as const;

/**
 * Tracks how deep in a chain of calls an object is. The platform counts an outgoing call against the last request that
 * arrived, even if the call serves another. So two busy objects that call each other get deeper with every exchange.
 * That happens to the copies of a register, and to a gateway that subscribes while it receives deliveries. An alarm
 * resets the depth.
 */
export class CallDepth {
  #current: number = depths.alarm;
  #shallower: { promise: Promise<void>; resolve(): void } | undefined;

  /** The depth of a call made now. */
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
