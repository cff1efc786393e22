import type { Directory } from "../../core/protocol/directory.ts";
import {
  done,
  gone,
  type Handlers,
  type Ingest,
  type Refusal,
  type RequestOf,
  unreachable,
} from "../../core/protocol/messages.ts";
import { idOf } from "../../core/protocol/names.ts";
import { cellOf } from "../../core/tree/tree.ts";
import { Member } from "../kit/member.ts";
import { Inner } from "./inner.ts";
import { Leaf } from "./leaf.ts";

/** A node of a stream's tree. It is a leaf or an inner cell from birth to retirement. */
export class Cell extends Member<Leaf | Inner> implements Handlers<"cell"> {
  protected belongs({ tree }: Directory): boolean {
    return cellOf(tree, idOf(this.port.name)) !== undefined;
  }

  /** One that has been taken out of the tree has only to erase itself, which either kind does. */
  protected build(directory: Directory): Leaf | Inner {
    const leaf = cellOf(directory.tree, idOf(this.port.name))?.level === 0;
    return new (leaf ? Leaf : Inner)(this.port, this.records, directory);
  }

  async ingest(request: Ingest) {
    const reply = await this.#leafAt(request.configVersion, (leaf) => leaf.ingest(request));
    const behind = !reply.ok && reply.code === "stale" && reply.directory.version < request.directoryVersion;
    return behind ? this.#leafAt(request.directoryVersion, (leaf) => leaf.ingest(request)) : reply;
  }

  ship(request: RequestOf<"cell", "ship">) {
    return this.at(0, (life) => (life instanceof Inner ? life.ship(request) : gone));
  }

  take(transfer: RequestOf<"cell", "take">) {
    return this.#leafAt(transfer.handover, (leaf) => leaf.taking.take(transfer));
  }

  configure({ directory, drain }: RequestOf<"cell", "configure">) {
    return this.given(directory, async (life) =>
      drain && life instanceof Leaf && !(await life.drain()) ? unreachable : done,
    );
  }

  status() {
    return this.at(0, (life) => ({ ...done, ...life.status }));
  }

  sources({ directoryVersion, ...range }: RequestOf<"cell", "sources">) {
    return this.#leafAt(directoryVersion, (leaf) => leaf.sources(range));
  }

  forgetSource({ directoryVersion, id }: RequestOf<"cell", "forgetSource">) {
    return this.#leafAt(directoryVersion, (leaf) => leaf.forgetSource(id));
  }

  #leafAt<Answer>(version: number, work: (leaf: Leaf) => Answer): Promise<Awaited<Answer> | Refusal> {
    return this.at(version, (life) => (life instanceof Leaf ? work(life) : gone));
  }
}
