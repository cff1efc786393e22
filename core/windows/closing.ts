import { limits } from "../protocol/limits.ts";
import { endOfWindow, firstEndingAfter, startBefore, type Windowing, windowsBetween } from "./bounds.ts";
import { RevisionQueue, type RevisionQueueState } from "./revision-queue.ts";

const revisionWaitMsMax = 15 * 60_000;

/** Stored as part of its owner's state. */
export interface ClosingState extends RevisionQueueState {
  /** Every window that ends by this time has been closed. */
  closedThrough: number;
}

/** What the owner knows of its open windows. Windows are named by their starts, and `never` stands for none. */
interface OpenWindows {
  /** The first that has data. Called only if a window is due, since it may read storage. */
  firstWithData(): number;
  /** From this one on, windows are published even if they are empty. */
  firstEmpty: number;
  /** Called when a run of empty windows is left out. Subscribers must be sent a gap with this reason. */
  skipped(reason: string): void;
}

/**
 * Decides when a query's windows close, which empty ones are published, and how long a revision waits. The rendezvous
 * and the operators both follow it, and each brings its own watermark, data and way of building a result.
 */
export class WindowClosing {
  readonly revisions: RevisionQueue;
  readonly #window: Windowing;
  readonly #state: ClosingState;

  /** Updates `state.closedThrough` in place. The owner copies `revisions.state` into what it stores. */
  constructor(window: Windowing, state: ClosingState) {
    this.#window = window;
    this.#state = state;
    this.revisions = new RevisionQueue(state);
  }

  get firstOpen(): number {
    return firstEndingAfter(this.#window, this.#state.closedThrough);
  }

  endOf(start: number): number {
    return endOfWindow(this.#window, start);
  }

  isClosed(start: number): boolean {
    return this.endOf(start) <= this.#state.closedThrough;
  }

  /**
   * The next window to publish, of those that end by `watermark`. The caller publishes it and calls `markClosed`. If
   * there is none, all windows that end by `watermark` count as closed from here on.
   */
  nextToClose(watermark: number, open: OpenWindows): number | undefined {
    const firstNotDue = firstEndingAfter(this.#window, watermark);
    const withData = this.firstOpen < firstNotDue ? Math.min(open.firstWithData(), firstNotDue) : firstNotDue;
    const skips = windowsBetween(this.#window, open.firstEmpty, withData) > limits.emptyWindowsMax;
    if (skips) {
      open.skipped(`More than ${limits.emptyWindowsMax} empty windows in a row were left out.`);
      this.markClosed(startBefore(this.#window, withData));
    }
    const start = skips ? withData : Math.min(withData, open.firstEmpty);
    if (this.endOf(start) <= watermark) return start;
    this.#state.closedThrough = Math.max(this.#state.closedThrough, watermark);
    return undefined;
  }

  markClosed(start: number): void {
    this.#state.closedThrough = this.endOf(start);
  }

  /**
   * Schedules a revision after a wait for more stragglers: a tenth of the square root of the window's age in seconds, so
   * 2 s for ten minutes and 29 s for a day. A window that keeps being revised waits longer each time, up to half its age.
   */
  reviseAfterWait(start: number, now: number, revisionsSoFar: number): void {
    const ageMs = Math.max(0, now - this.endOf(start));
    const waitMs = Math.min(Math.sqrt(10 * ageMs) * Math.max(1, revisionsSoFar) ** 2, ageMs / 2, revisionWaitMsMax);
    // Whole seconds, so that neighbouring windows share an alarm.
    this.revisions.schedule(start, now + Math.floor(waitMs / 1000) * 1000);
  }
}
