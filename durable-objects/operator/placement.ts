import { fetchCostSpace } from "../../cluster/placement/placer.ts";
import type { PlannedMove } from "../../cluster/replication/replica-set.ts";
import { loadPolicy } from "../../core/cost-space/placement/solver.ts";
import {
  addTraffic,
  isReviewDue,
  noTraffic,
  ratesOf,
  reviewPlacement,
  type Traffic,
} from "../../core/planner/relocation.ts";
import type { OperatorStatus } from "../../core/protocol/messages/operators.ts";
import { hostIn } from "../../core/protocol/names.ts";
import type { Host } from "../../core/protocol/regions.ts";
import type { Port } from "../../runtime/port.ts";

const movesListedMax = 10;

export interface PlacementState {
  traffic: Traffic;
  /** Moves and failovers, oldest first. */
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
    return { rates, moves: this.#movesTo(this.#here) };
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

  /** The move to make, if any. `stored` is how much would have to be copied, in characters. */
  async review(stored: number): Promise<PlannedMove | undefined> {
    const state = this.#state;
    const here = this.#here;
    const space = await fetchCostSpace(this.#port, here);
    const now = this.#port.now();
    if (!this.due) return undefined;
    const policy = { ...loadPolicy(space, "delay"), also: [here] };
    const { traffic, move } = reviewPlacement(state.traffic, { here, stored, now }, space, policy);
    state.traffic = traffic;
    return move;
  }

  noteMove(move: PlacementState["moves"][number]): void {
    this.#state.moves = [...this.#movesTo(move.from), move].slice(-movesListedMax);
  }

  /** An earlier release stored a move when it planned it, so the last may never have been made. */
  #movesTo(host: Host): PlacementState["moves"] {
    const { moves } = this.#state;
    return moves.at(-1)?.to === host ? moves : moves.slice(0, -1);
  }
}
