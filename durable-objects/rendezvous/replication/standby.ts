import { amendDirectory, refreshDirectory } from "../../../cluster/directory/editor.ts";
import { DirectoryFollower } from "../../../cluster/directory/follower.ts";
import { FailureDetector, type MonitoringReplica } from "../../../cluster/failure-detection/failure-detector.ts";
import { PieceLog } from "../../../cluster/replication/piece-log.ts";
import type { StorePiece } from "../../../core/protocol/messages/replication.ts";
import { done, unreachable } from "../../../core/protocol/messages/reply.ts";
import type { Directory } from "../../../core/protocol/metadata/directory.ts";
import { promoteReplica } from "../../../core/tree/rendezvous-failover.ts";
import type { Port } from "../../../runtime/port.ts";
import type { Records } from "../../../runtime/storage/records.ts";

const fencedKey = "fenced";
const claimAgainMs = 5000;

/** A replica of the rendezvous. It keeps a copy of the primary's store, and opens that copy only if it takes over. */
export class Standby extends DirectoryFollower implements MonitoringReplica {
  readonly failureDetector: FailureDetector;
  readonly #pieces: PieceLog;

  constructor(port: Port, records: Records, directory: Directory) {
    super(port, records, directory);
    this.#pieces = new PieceLog(port.store);
    this.failureDetector = new FailureDetector(port, this, this.#pieces.expectedBy);
  }

  get promoted(): boolean {
    return this.directory.rendezvous === this.port.name;
  }

  get primary(): MonitoringReplica["primary"] {
    const { rendezvous, succession } = this.directory;
    const rank = succession.replicas.filter(({ id, inSync }) => inSync && id < this.id).length;
    return succession.replicas.some(({ id }) => id === this.id) ? { name: rendezvous, rank } : undefined;
  }

  /** After promotion, the `Primary` that replaces this standby is in charge of the stored directory. */
  protected override accepts(): boolean {
    return !this.promoted;
  }

  protected override directoryChanged(): void {
    if (this.promoted) {
      this.#pieces.close();
      this.records.delete(fencedKey);
    }
    if (!this.primary) this.port.wakeBy(this.port.now());
  }

  alarm(): void {
    if (!this.primary) this.port.background(this.port.expire());
    else if (this.#fenced) {
      this.port.wakeBy(this.port.now() + claimAgainMs);
      this.port.background(this.claim());
    } else this.failureDetector.alarm();
  }

  mirror(piece: StorePiece) {
    if (this.#fenced || !this.primary) return unreachable;
    const now = this.port.now();
    this.#pieces.append(piece, piece.withinMs === null ? null : now + piece.withinMs);
    this.failureDetector.expectHeartbeat(piece.withinMs);
    return { ...done, head: this.#pieces.head };
  }

  probe(name: string, deadlineMs: number) {
    const request = { replica: this.id, directoryVersion: this.directory.version };
    return this.port.call("rendezvous", name, "probe", request, deadlineMs);
  }

  refresh(): Promise<boolean> {
    return refreshDirectory(this.port, this);
  }

  /** The primary has removed this replica from the directory, so fetching the directory is enough. */
  resign(): Promise<boolean> {
    return this.refresh();
  }

  /**
   * Tries to take over. It first fences itself: it stops acknowledging pieces for good, so that the old primary can
   * make nothing stable that this copy lacks.
   */
  async claim(reason?: string): Promise<void> {
    const port = this.port;
    if (!this.directory.succession.replicas.some(({ id, inSync }) => inSync && id === this.id)) return;
    if (!this.#fenced) this.records.put(fencedKey, { reason });
    port.wakeBy(port.now() + claimAgainMs);
    const planned = this.records.get<{ reason?: string }>(fencedKey)!.reason;
    await amendDirectory(port, this, (current) => promoteReplica(current, port.name, port.now(), planned));
  }

  get #fenced(): boolean {
    return this.records.get(fencedKey) !== undefined;
  }
}
