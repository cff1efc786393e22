interface Event {
  at: number;
  /** Breaks ties in the order of scheduling. */
  order: number;
  /** Null once cancelled. */
  run: (() => void) | null;
}

const earlier = (left: Event, right: Event) => (left.at - right.at || left.order - right.order) < 0;

/** Runs events in virtual time. A turn is one event and every promise that it settles. Nothing runs outside a turn. */
export class Scheduler {
  now: number;
  readonly #heap: Event[] = [];
  readonly #afterTurn: (() => void)[] = [];
  #order = 0;

  constructor(startMs: number) {
    this.now = startMs;
  }

  /** Returns a function that cancels the event. */
  after(delayMs: number, run: () => void): () => void {
    const event: Event = { at: this.now + Math.max(0, Math.ceil(delayMs)), order: this.#order++, run };
    const heap = this.#heap;
    let index = heap.length;
    for (; index > 0 && earlier(event, heap[(index - 1) >> 1]!); index = (index - 1) >> 1)
      heap[index] = heap[(index - 1) >> 1]!;
    heap[index] = event;
    return () => {
      event.run = null;
    };
  }

  sleep(durationMs: number): Promise<void> {
    return new Promise((resolve) => this.after(durationMs, resolve));
  }

  afterTurn(run: () => void): void {
    this.#afterTurn.push(run);
  }

  /** Runs events until `work` settles. */
  async run<Value>(work: Promise<Value>): Promise<Value> {
    let settled = false;
    const mark = () => {
      settled = true;
    };
    work.then(mark, mark);
    await this.#finishTurn();
    while (!settled) if (!(await this.#turn())) throw new Error("Nothing is left to happen, and the work is not done.");
    return work;
  }

  /** Runs events until none are left. Returns false if some remain after `turnsMax` turns. */
  async runOut(turnsMax: number): Promise<boolean> {
    for (let turns = 0; turns < turnsMax; turns++) if (!(await this.#turn())) return true;
    return false;
  }

  async #turn(): Promise<boolean> {
    let event = this.#pop();
    while (event && !event.run) event = this.#pop();
    if (!event?.run) return false;
    this.now = event.at;
    event.run();
    await this.#finishTurn();
    return true;
  }

  async #finishTurn(): Promise<void> {
    await new Promise(setImmediate);
    for (const run of this.#afterTurn.splice(0)) run();
  }

  #pop(): Event | undefined {
    const heap = this.#heap;
    const first = heap[0];
    const last = heap.pop();
    if (!last || heap.length === 0) return first;
    let index = 0;
    for (let child = 1; child < heap.length; child = 2 * index + 1) {
      if (child + 1 < heap.length && earlier(heap[child + 1]!, heap[child]!)) child++;
      if (!earlier(heap[child]!, last)) break;
      heap[index] = heap[child]!;
      index = child;
    }
    heap[index] = last;
    return first;
  }
}
