import { succeeds } from "../../../cluster/errors.ts";
import { locationRegister } from "../../../cluster/registers/client.ts";
import type { OperatorLocation, Work } from "../../../core/protocol/messages/operators.ts";
import { Pump } from "../../../runtime/pump.ts";
import { type InputContext, OperatorInputs, type OperatorInputsState } from "./operator-inputs.ts";
import { StreamInput, type StreamInputState } from "./stream-input.ts";

/** How long an input may lag behind the others before it is asked for its progress, in case it is only idle. */
const pollAfterMs = 1000;

export interface UpstreamState {
  inputs: OperatorInputsState;
  /** The link to the rendezvous, for a query of a stream. */
  tap: StreamInputState;
  /** Whether the operator's location record has its signature, by which other queries find and share it. */
  offered: boolean;
}

export const newUpstreamState = (): UpstreamState => ({
  inputs: { edges: [], stamp: 0 },
  tap: { stream: null, listed: {}, asked: null },
  offered: false,
});

/** An operator's calls to its inputs, against the flow of results. Only an alarm or a Worker's call starts them. */
export class Upstream {
  readonly inputs: OperatorInputs;
  readonly pump: Pump;
  readonly #state: UpstreamState;
  readonly #context: InputContext;
  readonly #streamInput: StreamInput;
  #waiting: { awaits: number | null; since: number } | undefined;

  constructor(state: UpstreamState, context: InputContext) {
    this.#state = state;
    this.#context = context;
    this.inputs = new OperatorInputs(state.inputs, context);
    this.#streamInput = new StreamInput(state.tap, context);
    this.pump = new Pump(context.port, { dueAt: () => this.#dueAt(), send: (deadlineMs) => this.#send(deadlineMs) });
  }

  get released(): boolean {
    return this.inputs.released && this.#streamInput.released;
  }

  /** Whether the inputs know all of the operator's needs, except perhaps the time that it awaits. */
  get connected(): boolean {
    const { needs } = this.#context;
    return !this.#offer && !this.#streamInput.isStale(needs) && this.inputs.urgency(needs) !== "now";
  }

  replace(work: Work | null): void {
    this.inputs.replace(work);
    this.#streamInput.replace(work?.kind === "keep" ? work.stream : null);
  }

  /** What must still be written to the location record, so that others can share this operator. */
  get #offer(): Pick<OperatorLocation, "signature" | "reads"> | undefined {
    const { work, ending } = this.#context;
    if (this.#state.offered || ending) return undefined;
    if (work.kind === "join") return { signature: work.stage.join!.signature };
    return work.kind === "derive" ? work.unnamed : undefined;
  }

  #dueAt(): number {
    if (!this.connected) return 0;
    const { needs, port } = this.#context;
    if (!this.inputs.urgency(needs)) return this.#streamInput.pollAt(needs);
    if (this.#waiting?.awaits !== needs.awaits) this.#waiting = { awaits: needs.awaits, since: port.now() };
    return this.#waiting.since + pollAfterMs;
  }

  async #send(deadlineMs: number): Promise<boolean> {
    const { needs } = this.#context;
    const calls = [this.inputs.sendNeeds(needs, deadlineMs), this.#streamInput.sendNeeds(needs), this.#makeOffer()];
    return (await Promise.all(calls)).every(Boolean);
  }

  #makeOffer(): Promise<boolean> {
    const offer = this.#offer;
    const { port } = this.#context;
    return succeeds(async () => {
      if (!offer) return;
      await locationRegister(port, port.name).update((location) =>
        location?.signature ? location : { operator: port.name, ...location, ...offer },
      );
      this.#state.offered = true;
      this.#context.save();
    });
  }
}
