import type { Seat, Work } from "../../core/protocol/operators.ts";
import { succeeds } from "../kit/failure.ts";
import { Pump } from "../kit/pump.ts";
import { seatRegister } from "../kit/registers.ts";
import type { Port } from "../port.ts";
import { Inputs, type InputsState, type Wish } from "./inputs.ts";
import { Tap, type TapState } from "./tap.ts";

/** How long an input may be behind the others before it is asked whether it is only idle. */
const patienceMs = 1000;

export interface UpstreamState {
  inputs: InputsState;
  tap: TapState;
  /** Whether its seat offers it for sharing. */
  offered: boolean;
}

export const noUpstream = (): UpstreamState => ({
  inputs: { edges: [], stamp: 0 },
  tap: { stream: null, listed: {}, asked: null },
  offered: false,
});

interface Owner {
  readonly work: Work;
  readonly wish: Wish;
  readonly moved: boolean;
  readonly ending: boolean;
  save(): void;
}

/** All the calls that an operator makes against the flow of results. They start only from an alarm or a Worker's call. */
export class Upstream {
  readonly inputs: Inputs;
  readonly pump: Pump;
  readonly #port: Port;
  readonly #state: UpstreamState;
  readonly #owner: Owner;
  readonly #tap: Tap;
  #waiting: { awaits: number | null; since: number } | undefined;

  constructor(port: Port, state: UpstreamState, owner: Owner) {
    this.#port = port;
    this.#state = state;
    this.#owner = owner;
    this.inputs = new Inputs(port, state.inputs, owner);
    this.#tap = new Tap(port, state.tap, owner);
    this.pump = new Pump(port, { dueAt: () => this.#dueAt(), send: (deadlineMs) => this.#send(deadlineMs) });
  }

  get released(): boolean {
    return this.inputs.released && this.#tap.released;
  }

  /** Nothing is left to tell, but what it waits for. */
  get connected(): boolean {
    const { wish } = this.#owner;
    return !this.#offer && !this.#tap.isStale(wish) && this.inputs.urgency(wish) !== "now";
  }

  replace(work: Work | null): void {
    this.inputs.replace(work);
    this.#tap.replace(work?.kind === "keep" ? work.stream : null);
  }

  /** What its seat has yet to say. */
  get #offer(): Pick<Seat, "signature" | "reads"> | undefined {
    const { work, ending } = this.#owner;
    if (this.#state.offered || ending) return undefined;
    if (work.kind === "join") return { signature: work.stage.join!.signature };
    return work.kind === "derive" ? work.unnamed : undefined;
  }

  #dueAt(): number {
    if (!this.connected) return 0;
    const { wish } = this.#owner;
    if (!this.inputs.urgency(wish)) return this.#tap.askAt(wish);
    if (this.#waiting?.awaits !== wish.awaits) this.#waiting = { awaits: wish.awaits, since: this.#port.now() };
    return this.#waiting.since + patienceMs;
  }

  async #send(deadlineMs: number): Promise<boolean> {
    const { wish } = this.#owner;
    const outcomes = await Promise.all([this.inputs.tell(wish, deadlineMs), this.#tap.tell(wish), this.#makeOffer()]);
    return outcomes.every(Boolean);
  }

  #makeOffer(): Promise<boolean> {
    const offer = this.#offer;
    const { name } = this.#port;
    return succeeds(async () => {
      if (!offer) return;
      await seatRegister(this.#port, name).update((seat) =>
        seat?.signature ? seat : { operator: name, heir: null, ...seat, ...offer },
      );
      this.#state.offered = true;
      this.#owner.save();
    });
  }
}
