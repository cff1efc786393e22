import type { Directory } from "../../core/protocol/directory.ts";
import { done, type Handlers, type Ingest, type RequestOf, unreachable } from "../../core/protocol/messages.ts";
import { Member } from "../kit/member.ts";
import { Leaf } from "./leaf.ts";

/** A node of a stream's tree. */
export class Cell extends Member<Leaf> implements Handlers<"cell"> {
  protected build(directory: Directory): Leaf {
    return new Leaf(this.port, this.records, directory);
  }

  ingest(request: Ingest) {
    return this.at(request.directoryVersion, (leaf) =>
      // The batch was decoded under settings that may have changed since.
      request.directoryVersion < leaf.directory.version
        ? ({ ok: false, code: "stale", directory: leaf.directory } as const)
        : leaf.ingest(request),
    );
  }

  configure({ directory, drain }: RequestOf<"cell", "configure">) {
    return this.given(directory, async (leaf) => (!drain || (await leaf.drain()) ? done : unreachable));
  }
}
