import type { Query } from "../../../core/folds/query-set.ts";
import type { Progress } from "../../../core/protocol/messages/operators.ts";
import type { Dispatcher } from "../delivery/dispatcher.ts";
import type { RebuildQueue } from "../rebuild/rebuild-queue.ts";
import type { CloserState } from "./closer-state.ts";
import type { TurnContext } from "./turn-context.ts";

interface ReportedQuery {
  readonly query: Query;
  readonly awaitsRebuild: boolean;
  unsaved: boolean;
}

/** Tells a query's operator how far its windows have closed, and which of them are being rebuilt. */
export class ProgressReporter {
  readonly #closer: ReportedQuery;
  readonly #state: CloserState;
  readonly #queue: RebuildQueue;
  readonly #dispatcher: Dispatcher;

  constructor(closer: ReportedQuery, state: CloserState, queue: RebuildQueue, dispatcher: Dispatcher) {
    this.#closer = closer;
    this.#state = state;
    this.#queue = queue;
    this.#dispatcher = dispatcher;
  }

  /** The progress to send with a result. */
  at(turn: TurnContext, through = this.#state.closedThrough): Progress {
    const { finalThrough: final, clock, present } = turn;
    const newest = clock === "manual" && { newest: present };
    return { through, final, missed: this.#state.missed, ...newest, ...this.#rebuilds(turn) };
  }

  /** Returns false, and sends nothing, if the windows have not closed through this time. */
  reportReaching(through: number, turn: TurnContext): boolean {
    if (this.#state.closedThrough < through) return false;
    this.#dispatcher.sendProgress(this.#closer.query, this.at(turn));
    return true;
  }

  /** Reports if the waiting windows or the backfill have changed since the last time. */
  reportRebuilds(turn: TurnContext): void {
    const report = JSON.stringify(this.#rebuilds(turn));
    if (report === (this.#state.reported ?? "{}")) return;
    this.#state.reported = report;
    this.#dispatcher.sendProgress(this.#closer.query, this.at(turn), true);
    this.#closer.unsaved = true;
  }

  #rebuilds(turn: TurnContext): Pick<Progress, "rebuilding" | "rebuildProblem" | "backfill"> {
    const { query, awaitsRebuild } = this.#closer;
    const inDoubt = turn.seriesOf(query)?.inDoubt ?? [];
    const failure = awaitsRebuild || inDoubt.length > 0 ? turn.scanFailureOf(query) : undefined;
    return {
      ...this.#queue.progressWith(inDoubt),
      ...(failure && failure.status !== 503 && { rebuildProblem: failure.message }),
    };
  }
}
