import type { Directory } from "../../core/protocol/directory.ts";
import { limits } from "../../core/protocol/limits.ts";
import {
  done,
  type Handlers,
  type RefusedRequest,
  type RequestOf,
  type Shipment,
  unreachable,
} from "../../core/protocol/messages.ts";
import { Member } from "../kit/member.ts";
import { Root } from "./root.ts";

const refusedKey = "refused";

/** Where a stream's parcels meet, and its results are made. */
export class Rendezvous extends Member<Root> implements Handlers<"rendezvous"> {
  protected belongs(): boolean {
    return true;
  }

  protected build(directory: Directory): Root {
    return new Root(this.port, this.records, directory);
  }

  ship(shipment: Shipment) {
    const { parcel, directoryVersion } = shipment;
    // Only newer queries are worth waiting for: data flows while the directory is out of reach.
    return this.at(Math.max(...parcel.manifest.map(({ foldsVersion }) => foldsVersion)), (root) => {
      if (directoryVersion > root.directory.version) this.port.background(this.fetch());
      return {
        ...done,
        applied: root.take(shipment),
        ledger: parcel.manifest.map(({ leaf }) => root.books.ledger.through(leaf)),
        directory: directoryVersion < root.directory.version ? root.directory : null,
      };
    });
  }

  configure({ directory }: RequestOf<"rendezvous", "configure">) {
    return this.given(directory, () => done);
  }

  seal({ through }: RequestOf<"rendezvous", "seal">) {
    return this.at(0, async (root) => {
      const finished = root.seal(through);
      return (await root.dispatch.drain()) ? { ...done, done: finished } : unreachable;
    });
  }

  latest({ query, closedOnly }: RequestOf<"rendezvous", "latest">) {
    return this.at(0, (root) => {
      const result = root.latest(query, closedOnly);
      return { ...done, json: result?.json ?? null, open: result?.revision === 0, sequence: root.dispatch.sequence };
    });
  }

  highest({ query }: RequestOf<"rendezvous", "highest">) {
    return this.at(0, (root) => ({ ...done, highest: root.highest(query) }));
  }

  describe() {
    return this.at(0, ({ books }) => ({ ...done, tally: books.tally, lost: books.lost, refused: this.#refused() }));
  }

  noteRefused(request: RefusedRequest) {
    return this.at(0, () => {
      this.records.put(refusedKey, [request, ...this.#refused()].slice(0, limits.refusalsListedMax));
      return done;
    });
  }

  #refused(): RefusedRequest[] {
    return this.records.get<RefusedRequest[]>(refusedKey) ?? [];
  }
}
