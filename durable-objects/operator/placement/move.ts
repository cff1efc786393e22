import { succeeds } from "../../../cluster/errors.ts";
import { locationRegister } from "../../../cluster/registers/client.ts";
import { applyPieces, StoreCopy, trackChanges } from "../../../cluster/replication/store-copy.ts";
import type { RequestOf } from "../../../core/protocol/messages/messages.ts";
import type { OperatorLocation } from "../../../core/protocol/messages/operators.ts";
import { done, gone, type Reply, unreachable } from "../../../core/protocol/messages/reply.ts";
import { incarnationOf, operatorName } from "../../../core/protocol/names.ts";
import type { Host } from "../../../core/protocol/regions.ts";
import { randomId, retrying } from "../../../runtime/calls.ts";
import type { Port } from "../../../runtime/port.ts";
import { under } from "../../../runtime/storage/keys.ts";
import { Records } from "../../../runtime/storage/records.ts";
import type { RevocablePort } from "./revocable-port.ts";

const key = "move";
/** A successor that has had no piece for this long cancels the move. */
const abandonedMs = 120_000;
const retryMs = 5000;

/**
 * Stored by the successor (`heir`) until it takes over, and by the old operator (`giver`) once the successor has the
 * whole store. `index` and `heardAt` are the number and arrival time of the last piece.
 */
type MoveState = { side: "heir"; index: number; heardAt: number } | { side: "giver"; heir: string };

/**
 * Moves an operator by copying its store to a successor while it keeps working. It stops for the last piece. One update
 * of the location register then decides which object carries on: the old one commits, or the successor times out.
 */
export class Move {
  readonly #port: Port;
  readonly #records: Records;
  #state: MoveState | undefined;

  constructor(port: Port) {
    this.#port = port;
    this.#records = new Records(port.store);
    this.#state = this.#records.get<MoveState>(key);
  }

  /** While this is true, the operator must not work on the store. */
  get undecided(): boolean {
    return this.#state !== undefined;
  }

  /** Copies the store to a new object, and revokes the port before the last piece. Ends `undecided`, or failed. */
  async copyTo(host: Host, revocable: RevocablePort): Promise<void> {
    const port = this.#port;
    const successor = operatorName(incarnationOf(port.name), host, `-${randomId(port).slice(0, 12)}`);
    const naming = (location: OperatorLocation | null) =>
      location?.heir === successor ? location : { ...location, operator: port.name, heir: successor };
    if (!(await succeeds(() => locationRegister(revocable.port, port.name).update(naming)))) return;

    const copy = new StoreCopy({ ranges: [under("")] });
    revocable.store = trackChanges(port.store, (range) => copy.note(range));
    for (let index = 1, last = false; !last; index++) {
      const { ranges, final } = copy.read(revocable.port.store);
      // The first piece waits for the successor to be created, which takes too long to stop work for.
      last = final && index > 1;
      if (last) revocable.revoke();
      const reply = await retrying(port, () => port.call("operator", successor, "inherit", { index, ranges }));
      if (!reply.ok) break;
      copy.settle(true);
      if (last) this.#set({ side: "giver", heir: successor });
    }
    revocable.store = port.store;
  }

  /** Applies a piece. Only for an object that is blank, or is already a successor. */
  inherit({ index, ranges }: RequestOf<"operator", "inherit">): Reply {
    const port = this.#port;
    if (this.#state?.side === "giver") return gone;
    const had = this.#state?.index ?? 0;
    if (index !== had + 1) return index <= had ? done : gone;
    applyPieces(port.store, [ranges]);
    this.#set({ side: "heir", index, heardAt: port.now() });
    port.wakeBy(port.now() + abandonedMs);
    return done;
  }

  /** Asks the location register if this object carries on, and erases it if not. `unreachable` while undecided. */
  async decide(): Promise<Reply> {
    const port = this.#port;
    const state = this.#state!;
    const change = (location: OperatorLocation | null): OperatorLocation | null => {
      if (state.side === "giver")
        return location?.heir === state.heir ? { ...location, operator: state.heir, heir: null } : location;
      return location?.heir === port.name && port.now() >= state.heardAt + abandonedMs
        ? { ...location, heir: null }
        : location;
    };
    port.wakeBy(
      state.side === "giver" ? port.now() + retryMs : Math.max(port.now() + retryMs, state.heardAt + abandonedMs),
    );
    let location = null as OperatorLocation | null;
    const answered = await succeeds(async () => {
      location = await locationRegister(port, port.name).update(change);
    });
    if (this.#state !== state) return this.#state ? unreachable : done;
    if (!answered || location?.heir === port.name) return unreachable;
    if (location?.operator !== port.name) {
      if (state.side === "giver" && location) {
        port.log({ event: "operator_moved", object: port.name, to: location.operator });
        // Wakes the successor, so that it need not wait for its alarm.
        await port.call("operator", location.operator, "connect", {});
      }
      return port.expire();
    }
    this.#records.delete(key);
    this.#state = undefined;
    return done;
  }

  #set(state: MoveState): void {
    this.#state = state;
    this.#records.put(key, state);
  }
}
