import { done, gone, type Refusal } from "../../core/protocol/messages/reply.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { incarnationOf } from "../../core/protocol/names.ts";
import { OneAtATime } from "../../runtime/one-at-a-time.ts";
import type { Port } from "../../runtime/port.ts";
import { Records } from "../../runtime/storage/records.ts";
import type { DirectoryHolder } from "./editor.ts";
import { directoryKey, fetchDirectory } from "./fetch.ts";

/** The part of a role that exists only once the object has a directory. */
export interface ActiveRole extends Pick<DirectoryHolder, "directory" | "adopt"> {
  /** True of a standby that has taken over. It is then rebuilt from its store as the primary. */
  readonly promoted?: boolean;
  alarm(): void;
}

/**
 * An object that belongs to one stream and keeps a copy of its directory. An empty object becomes active only if the
 * directory's register lists it, so a stray message cannot revive a deleted stream or a retired cell.
 */
export abstract class StreamObject<Active extends ActiveRole> {
  protected readonly port: Port;
  protected readonly records: Records;
  #active: Active | undefined;
  readonly #fetching = new OneAtATime<Refusal | undefined>();

  constructor(port: Port) {
    this.port = port;
    this.records = new Records(port.store);
  }

  protected abstract belongs(directory: Directory): boolean;
  protected abstract build(directory: Directory): Active;

  alarm(): void {
    this.active?.alarm();
  }

  async erase() {
    await this.port.erase();
    return done;
  }

  /** Undefined while the object is empty. */
  protected get active(): Active | undefined {
    if (this.#active && !this.#active.promoted) return this.#active;
    const directory = this.records.get<Directory>(directoryKey);
    this.#active = directory && this.build(directory);
    return this.#active;
  }

  /** Runs `work` with a directory of at least `version`. If the copy is that new, it runs synchronously. */
  protected async atVersion<Answer>(
    version: number,
    work: (active: Active) => Answer,
  ): Promise<Awaited<Answer> | Refusal> {
    while (!this.active || this.active.directory.version < version) {
      const refusal = await this.fetch();
      if (refusal) return refusal;
    }
    return await work(this.active);
  }

  /** Runs `work` under `directory` or a newer one. */
  protected withDirectory<Answer>(
    directory: Directory,
    work: (active: Active) => Answer,
  ): Promise<Awaited<Answer> | Refusal> {
    this.active?.adopt(directory);
    return this.atVersion(directory.version, work);
  }

  /** Refreshes the copy of the directory. Concurrent callers share one read. */
  protected fetch(): Promise<Refusal | undefined> {
    return this.#fetching.run(async () => {
      const reply = await fetchDirectory(this.port, incarnationOf(this.port.name));
      if (!reply.ok) return reply;
      if (this.active) this.active.adopt(reply.directory);
      else if (!this.belongs(reply.directory)) return gone;
      else {
        this.records.put(directoryKey, reply.directory);
        // Sets the first alarm, so that what is now stored is cleaned up in the end.
        this.active!.alarm();
      }
      return undefined;
    });
  }
}
