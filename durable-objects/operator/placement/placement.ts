import { fetchCostSpace } from "../../../cluster/placement/placer.ts";
import { loadPolicy } from "../../../core/cost-space/placement/solver.ts";
import {
  addTraffic,
  isReviewDue,
  noTraffic,
  ratesOf,
  reviewPlacement,
  type Traffic,
} from "../../../core/planner/relocation.ts";
import type { OperatorStatus } from "../../../core/protocol/messages/operators.ts";
import { hostIn } from "../../../core/protocol/names.ts";
import type { Host } from "../../../core/protocol/regions.ts";
import type { Port } from "../../../runtime/port.ts";

const movesListedMax = 10;

export interface PlacementState {
  traffic: Traffic;
  /** Oldest first. The last move is only planned, until the operator is running at its `to`. */
  moves: OperatorStatus["moves"];
}

/** Measures an operator's traffic by host, and decides whether the operator should move. */
export class OperatorPlacement {
  readonly #port: Port;
  readonly #state: PlacementState;
  readonly #here: Host;

  constructor(port: Port, state: PlacementState) {
    this.#port = port;
    this.#state = state;
    this.#here = hostIn(port.name)!;
  }

  get status(): Pick<OperatorStatus, "rates" | "moves"> {
    const { traffic } = this.#state;
    const rates = Object.keys(traffic.rates).length > 0 ? traffic.rates : ratesOf(traffic, this.#port.now());
    return { rates, moves: this.#moves };
  }

  get due(): boolean {
    return isReviewDue(this.#state.traffic, this.#port.now());
  }

  noteTraffic(host: Host, characters: number): void {
    const state = this.#state;
    const now = this.#port.now();
    addTraffic(state.traffic, host, characters);
    // If all traffic is local there is no reason to move, so the period restarts without waking for a review.
    if (this.due && Object.keys(state.traffic.characters).every((each) => each === this.#here))
      state.traffic = { ...noTraffic(now), rates: ratesOf(state.traffic, now) };
  }

  /** The host to move to, if any. `stored` is how much would have to be copied, in characters. */
  async review(stored: number): Promise<Host | undefined> {
    const state = this.#state;
    const here = this.#here;
    const space = await fetchCostSpace(this.#port, here);
    const now = this.#port.now();
    if (!this.due) return undefined;
    const policy = { ...loadPolicy(space, "delay"), also: [here] };
    const { traffic, move } = reviewPlacement(state.traffic, { here, stored, now }, space, policy);
    state.traffic = traffic;
    if (move) state.moves = [...this.#moves, { time: now, from: here, to: move.host, reason: move.reason }];
    return move?.host;
  }

  get #moves(): PlacementState["moves"] {
    const { moves } = this.#state;
    return moves.slice(0, moves.at(-1)?.to === this.#here ? undefined : -1).slice(-movesListedMax);
  }
}
