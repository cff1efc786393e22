import { coarsened, type Spans, type TimeSpan, union, within, without } from "../../../core/archive/spans.ts";
import { never } from "../../../core/protocol/time.ts";

/** Past it, the shortest gaps are filled in, and their windows are read or made again with the same results. */
const spansMax = 64;

export const merge = (spans: Spans, more: readonly TimeSpan[]) => coarsened(union(spans, more), spansMax);

/** The starts of input windows that are yet to be read from the inputs' histories, newest first. */
export class Unread {
  readonly #state: { unread: Spans };
  /** What has become unread since `beginRead`. The reply that is on its way may be too old for it. */
  #since: Spans = [];

  constructor(state: { unread: Spans }) {
    this.#state = state;
  }

  get spans(): Spans {
    return this.#state.unread;
  }

  get any(): boolean {
    return this.#state.unread.length > 0;
  }

  mark(starts: readonly TimeSpan[]): void {
    this.#state.unread = merge(this.#state.unread, starts);
    this.#since = merge(this.#since, starts);
  }

  /** Removes and returns what is unread before a time. */
  takeBefore(to: number): Spans {
    const taken = within(this.#state.unread, { from: -never, to });
    this.#state.unread = without(this.#state.unread, { from: -never, to });
    return taken;
  }

  /** The newest span. */
  beginRead(): TimeSpan {
    this.#since = [];
    return this.#state.unread.at(-1)!;
  }

  endRead(read: TimeSpan): void {
    this.#state.unread = merge(without(this.#state.unread, read), this.#since);
  }
}
