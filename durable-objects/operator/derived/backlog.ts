import { holdsTime, type Spans, type TimeSpan, union, within, without } from "../../../core/archive/spans.ts";
import { earliestMs, never } from "../../../core/protocol/time.ts";
import { merge, Unread } from "./unread.ts";

/** A sweep through some windows, newest first. */
export interface Rebuild {
  /** The starts of those that it has yet to publish. */
  starts: Spans;
  /** The input windows from this start on have been read. */
  readFrom: number;
  /** What the inputs no longer have of those, as in `Recalled`. */
  lost: Spans;
  lostAt: number;
}

export interface BacklogState {
  /** The starts of the operator's own windows that must be rebuilt, each once it has closed. */
  dirty: Spans;
  rebuild: Rebuild | null;
  /** The starts of windows whose inputs have been revised. It is emptied when none is left to rebuild. */
  revised?: Spans;
  /** The starts of the input windows that the buffer should hold, but may lack or have an old revision of. */
  unread: Spans;
}

export const newBacklogState = (): BacklogState => ({ dirty: [], rebuild: null, revised: [], unread: [] });

/** The windows that are yet to be rebuilt. */
export function unbuiltOf({ dirty, rebuild }: BacklogState): Spans {
  return rebuild ? union(dirty, rebuild.starts) : dirty;
}

/** The work for which an operator must read its inputs' histories. */
export class Backlog {
  readonly unread: Unread;
  readonly #state: BacklogState;

  constructor(state: BacklogState) {
    this.#state = state;
    this.unread = new Unread(state);
  }

  get rebuild(): Rebuild | null {
    return this.#state.rebuild;
  }

  get unbuilt(): Spans {
    return unbuiltOf(this.#state);
  }

  markDirty(starts: readonly TimeSpan[]): void {
    if (starts.length > 0) this.#state.dirty = merge(this.#state.dirty, starts);
  }

  /** As `markDirty`, for windows that take a new revision even if they come out the same, as those at hand do. */
  markRevised(starts: readonly TimeSpan[]): void {
    this.markDirty(starts);
    if (starts.length > 0) this.#state.revised = merge(this.#state.revised ?? [], starts);
  }

  isRevised(start: number): boolean {
    return holdsTime(this.#state.revised ?? [], start);
  }

  /** The newest dirty span among the windows that have closed. */
  newestDirty(firstOpen: number): TimeSpan | undefined {
    return within(this.#state.dirty, { from: -never, to: firstOpen }).at(-1);
  }

  /**
   * Takes the newest dirty span that has closed, and the earlier ones that are within `gapMs` of each other. A change
   * that arrives from here on makes its windows dirty again, so it cannot be lost to a race with a read.
   */
  beginRebuild(firstOpen: number, gapMs: number, readFromFor: (to: number) => number): Rebuild {
    const closed = within(this.#state.dirty, { from: -never, to: firstOpen });
    const first = closed.findLastIndex(({ from }, index) => index === 0 || from - closed[index - 1]!.to > gapMs);
    const starts = closed.slice(first);
    this.#state.dirty = starts.reduce(without, this.#state.dirty);
    this.#state.rebuild = { starts, readFrom: readFromFor(starts.at(-1)!.to), lost: [], lostAt: earliestMs };
    return this.#state.rebuild;
  }

  /** What the rebuild has not reached is dirty again. */
  endRebuild(): void {
    Object.assign(this.#state, { dirty: merge(this.unbuilt, []), rebuild: null });
    if (this.#state.dirty.length === 0) this.#state.revised = [];
  }

  clear(): void {
    Object.assign(this.#state, newBacklogState());
  }
}
