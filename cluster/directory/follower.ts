import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { type Tuning, tuningOf } from "../../core/protocol/metadata/settings.ts";
import { idOf } from "../../core/protocol/names.ts";
import type { Port } from "../../runtime/port.ts";
import type { Records } from "../../runtime/storage/records.ts";
import { directoryKey } from "./fetch.ts";

/** The base of a role that keeps a stored copy of its stream's directory. The copy only ever moves to a newer version. */
export abstract class DirectoryFollower {
  readonly id: number;
  directory: Directory;
  /** The directory's settings, parsed. */
  tuning: Tuning;
  protected readonly port: Port;
  protected readonly records: Records;

  constructor(port: Port, records: Records, directory: Directory) {
    this.id = idOf(port.name);
    this.port = port;
    this.records = records;
    this.directory = directory;
    this.tuning = tuningOf(directory.settings);
  }

  /** Ignores a directory that is not newer, and stores one that is. */
  adopt(directory: Directory): void {
    const previous = this.directory;
    if (directory.version <= previous.version || !this.accepts(directory)) return;
    this.records.put(directoryKey, directory);
    this.directory = directory;
    this.tuning = tuningOf(directory.settings);
    this.directoryChanged(previous);
  }

  /** Asked before a newer directory is stored. A role that has been replaced says no. */
  protected accepts(_directory: Directory): boolean {
    return true;
  }

  /** Runs in the commit that stores the new directory. */
  protected directoryChanged(_previous: Directory): void {}
}
