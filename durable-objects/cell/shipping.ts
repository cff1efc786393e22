import type { Directory } from "../../core/protocol/directory.ts";
import type { Tuning } from "../../core/protocol/settings.ts";
import { type QuerySet, querySetOf } from "../../core/windows/query-set.ts";
import type { PumpWork } from "../kit/pump.ts";
import type { Port } from "../port.ts";
import type { Log } from "./log.ts";
import { pack } from "./packing.ts";

/** Saved once an epoch at most. An older copy costs a refused parcel, never a wrong count. */
export interface ShippingState {
  /** The rendezvous holds every sequence up to this one. */
  stable: number;
  /** Whether the rendezvous is known to have heard that this leaf is quiet. */
  quiet: boolean;
  failingSince: number | null;
}

interface Owner {
  readonly directory: Directory;
  readonly tuning: Tuning;
  adopt(directory: Directory): void;
}

/**
 * Gets a leaf's log to the rendezvous, one parcel at a time. A quiet leaf ships a reading at once; if another follows
 * within the epoch it turns busy and ships once an epoch, until an epoch brings nothing and it says that it is quiet.
 */
export class Shipping implements PumpWork {
  readonly state: ShippingState;
  readonly #port: Port;
  readonly #log: Log;
  readonly #owner: Owner;
  #querySet: QuerySet | undefined;
  #shippedAt = Number.NEGATIVE_INFINITY;
  /** The last parcel was refused or full, so the next need not wait for the epoch. */
  #behind = false;

  constructor(port: Port, log: Log, owner: Owner, state: ShippingState) {
    this.#port = port;
    this.#log = log;
    this.#owner = owner;
    this.state = state;
  }

  get backlog(): number {
    return this.#log.last - this.state.stable;
  }

  dueAt(): number {
    if (this.state.quiet) return this.backlog > 0 ? 0 : Number.POSITIVE_INFINITY;
    return this.#behind ? 0 : this.#shippedAt + this.#owner.tuning.shipMs;
  }

  async send(): Promise<boolean> {
    const { state } = this;
    const { directory, tuning } = this.#owner;
    const now = this.#port.now();
    this.#querySet = querySetOf(directory, this.#querySet);
    const after = state.stable;
    const { panes, tally, through, restFrom } = pack(this.#log, after, this.#querySet);
    const alone = state.quiet && restFrom === undefined && now - this.#shippedAt >= tuning.shipMs;
    const quiet = through === after || alone;
    const { foldsVersion } = directory;
    const manifest = [{ leaf: this.#port.name, after, through, foldsVersion, reportedThrough: restFrom ?? now, quiet }];

    const reply = await this.#port.call("rendezvous", directory.rendezvous, "ship", {
      parcel: { manifest, panes, tally },
      directoryVersion: directory.version,
    });
    if (!reply.ok) {
      // The stream was deleted while this leaf was coming to life.
      if (reply.code === "gone") await this.#port.erase();
      state.failingSince ??= now;
      state.quiet = false;
      this.#behind = true;
      return false;
    }
    state.stable = reply.ledger[0]!;
    state.quiet = reply.applied && quiet;
    state.failingSince = null;
    this.#behind = !reply.applied || restFrom !== undefined;
    if (reply.applied && through > after) this.#shippedAt = now;
    if (reply.directory) this.#owner.adopt(reply.directory);
    return true;
  }
}
