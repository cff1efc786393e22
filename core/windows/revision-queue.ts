import { never } from "../protocol/time.ts";

/** Stored as part of its owner's state. */
export interface RevisionQueueState {
  /** Starts of the closed windows that need a revision. */
  revise: number[];
  /** When each of those revisions is due. One that has no entry here is due at once. */
  reviseAt?: number[];
}

/** The closed windows that need a revision. However many stragglers a waiting window gets, it is revised once. */
export class RevisionQueue {
  /** Due times by start. */
  readonly #dueTimes: Map<number, number>;
  /** The starts, with the next one last. Undefined when it must be sorted again. */
  #order: number[] | undefined;

  constructor({ revise, reviseAt }: RevisionQueueState) {
    this.#dueTimes = new Map(revise.map((start, index) => [start, reviseAt?.[index] ?? 0]));
  }

  get state(): Required<RevisionQueueState> {
    return { revise: [...this.#dueTimes.keys()], reviseAt: [...this.#dueTimes.values()] };
  }

  get earliestStart(): number {
    let earliest = never;
    for (const start of this.#dueTimes.keys()) earliest = Math.min(earliest, start);
    return earliest;
  }

  get latestStart(): number {
    let latest = -never;
    for (const start of this.#dueTimes.keys()) latest = Math.max(latest, start);
    return latest;
  }

  has(start: number): boolean {
    return this.#dueTimes.has(start);
  }

  /** A revision that is already scheduled can only be brought forward. */
  schedule(start: number, dueAt: number): void {
    this.#dueTimes.set(start, Math.min(dueAt, this.#dueTimes.get(start) ?? never));
    this.#order = undefined;
  }

  /** The revision that is due first, among the windows that start by `lastStart`. */
  next(lastStart = never): { start: number; dueAt: number } | undefined {
    const dueAt = (start: number) => this.#dueTimes.get(start)!;
    this.#order ??= [...this.#dueTimes.keys()].sort((left, right) => dueAt(right) - dueAt(left) || right - left);
    const start = this.#order.findLast((each) => each <= lastStart);
    return start === undefined ? undefined : { start, dueAt: dueAt(start) };
  }

  delete(start: number): void {
    if (this.#dueTimes.delete(start)) this.#order?.splice(this.#order.lastIndexOf(start), 1);
  }

  dropBefore(time: number): void {
    for (const start of this.#dueTimes.keys()) if (start < time) this.delete(start);
  }
}
