import type { Directory } from "../../core/protocol/directory.ts";
import { done, type Refusal } from "../../core/protocol/messages.ts";
import { incarnationOf } from "../../core/protocol/names.ts";
import type { Port } from "../port.ts";
import { directoryKey, fetchDirectory } from "./directory-copy.ts";
import { Records } from "./records.ts";

/** What a member is once it has a directory. */
export interface Living {
  readonly directory: Directory;
  /** Ignores a directory that is not newer; stores one that is. */
  adopt(directory: Directory): void;
  alarm(): void;
}

/**
 * An object that belongs to one stream and keeps a copy of its directory. A blank one comes to life only on the word
 * of the directory's own register, so a stray message cannot revive a deleted stream.
 */
export abstract class Member<Life extends Living> {
  protected readonly port: Port;
  protected readonly records: Records;
  #life: Life | undefined;

  constructor(port: Port) {
    this.port = port;
    this.records = new Records(port.store);
  }

  protected abstract build(directory: Directory): Life;

  alarm(): void {
    this.#stored()?.alarm();
  }

  async erase() {
    await this.port.erase();
    return done;
  }

  /** Runs `work` under a directory of at least `version`; at once, if the copy is that new. */
  protected async at<Answer>(version: number, work: (life: Life) => Answer): Promise<Awaited<Answer> | Refusal> {
    let life = this.#stored();
    if (!life || life.directory.version < version) {
      const reply = await fetchDirectory(this.port, incarnationOf(this.port.name));
      if (!reply.ok) return reply;
      if (!this.#stored()) this.records.put(directoryKey, reply.directory);
      life = this.#stored()!;
      life.adopt(reply.directory);
    }
    return await work(life);
  }

  /** Runs `work` under `directory` or a newer one. */
  protected given<Answer>(directory: Directory, work: (life: Life) => Answer): Promise<Awaited<Answer> | Refusal> {
    this.#stored()?.adopt(directory);
    return this.at(directory.version, work);
  }

  #stored(): Life | undefined {
    if (this.#life) return this.#life;
    const directory = this.records.get<Directory>(directoryKey);
    this.#life = directory && this.build(directory);
    return this.#life;
  }
}
