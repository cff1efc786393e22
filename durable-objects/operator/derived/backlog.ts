import {
  coarsened,
  holdsTime,
  overlapsAny,
  type Spans,
  type TimeSpan,
  union,
  within,
  without,
} from "../../../core/archive/spans.ts";
import { earliestMs, never } from "../../../core/protocol/time.ts";

/** Past it, the shortest gaps are filled in, and their windows are made again with the same results. */
const spansMax = 64;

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

export const merge = (spans: Spans, more: readonly TimeSpan[]) => coarsened(union(spans, more), spansMax);

/** The windows that are yet to be rebuilt. */
export function unbuiltOf({ dirty, rebuild }: BacklogState): Spans {
  return rebuild ? union(dirty, rebuild.starts) : dirty;
}

/** The work for which an operator must read its inputs' histories. */
export class Backlog {
  readonly #state: BacklogState;
  /** What has become unread since `beginFill`. The reply that is on its way may be too old for it. */
  #unreadSince: Spans = [];

  constructor(state: BacklogState) {
    this.#state = state;
  }

  get rebuild(): Rebuild | null {
    return this.#state.rebuild;
  }

  get unread(): Spans {
    return this.#state.unread;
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

  markUnread(starts: readonly TimeSpan[]): void {
    this.#state.unread = merge(this.#state.unread, starts);
    this.#unreadSince = merge(this.#unreadSince, starts);
  }

  /** Removes and returns what is unread before a time. */
  takeUnreadBefore(to: number): Spans {
    const taken = within(this.#state.unread, { from: -never, to });
    this.#state.unread = without(this.#state.unread, { from: -never, to });
    return taken;
  }

  lacksInput(from: number, to: number): boolean {
    return overlapsAny(this.#state.unread, { from, to });
  }

  /** The newest span that the buffer lacks. */
  beginFill(): TimeSpan {
    this.#unreadSince = [];
    return this.#state.unread.at(-1)!;
  }

  endFill(filled: TimeSpan): void {
    this.#state.unread = merge(without(this.#state.unread, filled), this.#unreadSince);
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
    this.#unreadSince = [];
  }
}
