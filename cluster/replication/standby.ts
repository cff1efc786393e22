import type { StorePiece } from "../../core/protocol/messages/replication.ts";
import { done, unreachable } from "../../core/protocol/messages/reply.ts";
import type { Succession } from "../../core/protocol/metadata/directory.ts";
import { idOf } from "../../core/protocol/names.ts";
import { isInSync } from "../../core/tree/succession.ts";
import type { Port, Store } from "../../runtime/port.ts";
import { Records } from "../../runtime/storage/records.ts";
import { FailureDetector, type MonitoringReplica } from "../failure-detection/failure-detector.ts";
import { PieceLog } from "./piece-log.ts";

const fencedKey = "fenced";
const claimAgainMs = 5000;

/** A role's copy of the register that names its primary and standbys. It calls `registerChanged` when that changes. */
export interface StandbyRole extends Pick<MonitoringReplica, "probe" | "refresh"> {
  readonly primaryName: string;
  readonly succession: Succession;
  /** How many pieces are applied at once. */
  readonly batchPieces: number;
  /** Has the register name this object as the primary, if it lists it as in sync. A `reason` marks a planned move. */
  promote(reason: string | undefined): Promise<unknown>;
}

/** Keeps a copy of a primary's store, watches the primary, and takes over from it. The role then opens the copy. */
export class Standby implements MonitoringReplica {
  readonly failureDetector: FailureDetector;
  readonly #port: Port;
  readonly #id: number;
  readonly #records: Records;
  readonly #role: StandbyRole;
  readonly #pieces: PieceLog;

  /** `local` is where it keeps its own state, outside the keys that are copied. */
  constructor(port: Port, local: Store, role: StandbyRole) {
    this.#port = port;
    this.#id = idOf(port.name);
    this.#records = new Records(local);
    this.#role = role;
    this.#pieces = new PieceLog(port.store, this.#records, role.batchPieces);
    this.failureDetector = new FailureDetector(port, this, this.#pieces.expectedBy);
  }

  get primary(): MonitoringReplica["primary"] {
    const { primaryName: name, succession } = this.#role;
    const rank = succession.replicas.filter(({ id, inSync }) => inSync && id < this.#id).length;
    return succession.replicas.some(({ id }) => id === this.#id) ? { name, rank } : undefined;
  }

  /** While this is true, it has not taken over and has not tried to. */
  get following(): boolean {
    return !this.#fence && this.primary !== undefined;
  }

  /** The `reason` of its claim, if that is a planned move. */
  get reason(): string | undefined {
    return this.#fence?.reason;
  }

  /** To be called in the commit that stores the register's new value. */
  registerChanged(): void {
    if (this.#role.primaryName === this.#port.name) {
      this.#pieces.close();
      this.#records.delete(fencedKey);
    }
    if (!this.primary) this.#port.wakeBy(this.#port.now());
  }

  alarm(): void {
    const port = this.#port;
    if (!this.primary) port.background(port.expire());
    else if (this.#fence) {
      port.wakeBy(port.now() + claimAgainMs);
      port.background(this.claim());
    } else this.failureDetector.alarm();
  }

  mirror(piece: StorePiece) {
    if (!this.following) return unreachable;
    this.#pieces.append(piece, piece.withinMs === null ? null : this.#port.now() + piece.withinMs);
    this.failureDetector.expectHeartbeat(piece.withinMs);
    return { ...done, head: this.#pieces.head };
  }

  probe(name: string, deadlineMs: number) {
    return this.#role.probe(name, deadlineMs);
  }

  refresh(): Promise<boolean> {
    return this.#role.refresh();
  }

  /** The primary has removed this replica from the register, so reading that is enough. */
  resign(): Promise<boolean> {
    return this.refresh();
  }

  /**
   * Tries to take over. It first fences itself: it stops acknowledging pieces for good, so that the old primary can
   * make nothing stable that this copy lacks.
   */
  async claim(reason?: string): Promise<void> {
    const port = this.#port;
    if (!isInSync(this.#role.succession, this.#id)) return;
    if (!this.#fence) this.#records.put(fencedKey, { reason });
    port.wakeBy(port.now() + claimAgainMs);
    await this.#role.promote(this.reason);
  }

  get #fence(): { reason?: string } | undefined {
    return this.#records.get(fencedKey);
  }
}
