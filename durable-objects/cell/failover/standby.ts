import { refreshDirectory, submitEdit } from "../../../cluster/directory/editor.ts";
import { DirectoryFollower } from "../../../cluster/directory/follower.ts";
import { FailureDetector, type MonitoringReplica } from "../../../cluster/failure-detection/failure-detector.ts";
import type { Directory } from "../../../core/protocol/metadata/directory.ts";
import { cellName } from "../../../core/protocol/names.ts";
import { cellOf, primaryOf } from "../../../core/tree/tree.ts";
import type { Port } from "../../../runtime/port.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { heartbeatTimeoutMs } from "./standby-manager.ts";

/** Set when a standby takes over from a leaf, so that the new leaf logs a gap for subscribers. */
export const successorKey = "heir";

/** A cell's standby on another host. It gets heartbeats but no data, and becomes a cell itself if it takes over. */
export class StandbyCell extends DirectoryFollower implements MonitoringReplica {
  readonly detector: FailureDetector;

  constructor(port: Port, records: Records, directory: Directory) {
    super(port, records, directory);
    this.detector = new FailureDetector(port, this, port.now() + heartbeatTimeoutMs);
  }

  get promoted(): boolean {
    return cellOf(this.directory.tree, this.id) !== undefined;
  }

  get primary(): MonitoringReplica["primary"] {
    const cell = primaryOf(this.directory.tree, this.id);
    if (!cell) return undefined;
    const rank = cell.replicas!.findIndex(({ id }) => id === this.id);
    return { name: cellName(this.directory.incarnation, cell), rank };
  }

  /** Once it has been promoted, the stored directory belongs to the cell that it has become. */
  protected override accepts(): boolean {
    return !this.promoted;
  }

  protected override directoryChanged(): void {
    if (cellOf(this.directory.tree, this.id)?.level === 0) this.records.put(successorKey, true);
    if (!this.primary) this.port.wakeBy(this.port.now());
  }

  alarm(): void {
    if (this.primary) this.detector.alarm();
    else this.port.background(this.port.expire());
  }

  probe(name: string, deadlineMs: number) {
    const request = { replica: this.id, directoryVersion: this.directory.version };
    return this.port.call("cell", name, "probe", request, deadlineMs);
  }

  refresh(): Promise<boolean> {
    return refreshDirectory(this.port, this);
  }

  resign(): Promise<boolean> {
    const cell = primaryOf(this.directory.tree, this.id)?.id ?? 0;
    return submitEdit(this.port, this, { type: "dismiss", cell, replica: this.id });
  }

  claim(): Promise<boolean> {
    const { id } = primaryOf(this.directory.tree, this.id)!;
    return submitEdit(this.port, this, { type: "takeOver", cell: id, heir: this.id, time: this.port.now() });
  }
}
