import { amendDirectory, refreshDirectory } from "../../../cluster/directory/editor.ts";
import { DirectoryFollower } from "../../../cluster/directory/follower.ts";
import { Standby, type StandbyRole } from "../../../cluster/replication/standby.ts";
import type { Directory, Succession } from "../../../core/protocol/metadata/directory.ts";
import { promoteReplica } from "../../../core/tree/rendezvous-failover.ts";
import type { Port } from "../../../runtime/port.ts";
import type { Records } from "../../../runtime/storage/records.ts";

/** A replica of the rendezvous, which the directory lists. */
export class RendezvousStandby extends DirectoryFollower implements StandbyRole {
  /** Most rows of the rendezvous's logs are deleted again within this many pieces. */
  readonly batchPieces = 32;
  readonly standby: Standby;

  constructor(port: Port, records: Records, directory: Directory) {
    super(port, records, directory);
    this.standby = new Standby(port, port.store, this);
  }

  get primaryName(): string {
    return this.directory.rendezvous;
  }

  get succession(): Succession {
    return this.directory.succession;
  }

  get promoted(): boolean {
    return this.primaryName === this.port.name;
  }

  /** After promotion, the `Primary` that replaces this standby is in charge of the stored directory. */
  protected override accepts(): boolean {
    return !this.promoted;
  }

  protected override directoryChanged(): void {
    this.standby.registerChanged();
  }

  alarm(): void {
    this.standby.alarm();
  }

  probe(name: string, deadlineMs: number) {
    const request = { replica: this.id, directoryVersion: this.directory.version };
    return this.port.call("rendezvous", name, "probe", request, deadlineMs);
  }

  refresh(): Promise<boolean> {
    return refreshDirectory(this.port, this);
  }

  promote(reason: string | undefined): Promise<boolean> {
    const port = this.port;
    return amendDirectory(port, this, (current) => promoteReplica(current, port.name, port.now(), reason));
  }
}
