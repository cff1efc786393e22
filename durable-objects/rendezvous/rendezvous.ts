import { StreamObject } from "../../cluster/directory/stream-object.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { Handlers, RefusedRequest, RequestOf, Shipment } from "../../core/protocol/messages/messages.ts";
import { done, gone, type Refusal, unreachable } from "../../core/protocol/messages/reply.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { idOf } from "../../core/protocol/names.ts";
import { Primary } from "./primary.ts";
import { Standby } from "./replication/standby.ts";

const refusedKey = "refused";

/** Where a stream's parcels meet, and its results are made; or until it takes over, a replica of that. */
export class Rendezvous extends StreamObject<Primary | Standby> implements Handlers<"rendezvous"> {
  protected belongs({ rendezvous, succession }: Directory): boolean {
    return rendezvous === this.port.name || succession.replicas.some(({ id }) => id === idOf(this.port.name));
  }

  protected build(directory: Directory): Primary | Standby {
    return new (directory.rendezvous === this.port.name ? Primary : Standby)(this.port, this.records, directory);
  }

  ship(shipment: Shipment) {
    // Only newer queries are worth waiting for: data flows while the directory is out of reach.
    return this.#inOffice(Math.max(...shipment.parcel.manifest.map(({ foldsVersion }) => foldsVersion)), (office) => {
      if (shipment.directoryVersion > office.directory.version) this.port.background(this.fetch());
      return office.ship(shipment);
    });
  }

  configure({ directory }: RequestOf<"rendezvous", "configure">) {
    return this.withDirectory(directory, (life) => (life instanceof Primary ? done : gone));
  }

  seal({ through }: RequestOf<"rendezvous", "seal">) {
    return this.#inOffice(0, async (office) => {
      const reply = await office.readStable((root) => ({ done: root.seal(through) }));
      return reply.ok && (await office.engine.dispatch.drain()) ? reply : unreachable;
    });
  }

  latest({ query, closedOnly }: RequestOf<"rendezvous", "latest">) {
    return this.#inOffice(0, (office) =>
      office.readStable((root) => {
        const result = root.latest(query, closedOnly);
        return { json: result?.json ?? null, open: result?.revision === 0, sequence: root.dispatch.sequence };
      }),
    );
  }

  peek({ query, start }: RequestOf<"rendezvous", "peek">) {
    return this.#inOffice(0, (office) => {
      const result = office.engine.peek(query, start) ?? null;
      office.pump();
      return { ...done, result };
    });
  }

  report({ query, through }: RequestOf<"rendezvous", "report">) {
    return this.#inOffice(0, (office) => office.readStable((root) => ({ dueAt: root.reportProgress(query, through) })));
  }

  highest({ query }: RequestOf<"rendezvous", "highest">) {
    return this.#inOffice(0, ({ engine: root }) => ({ ...done, highest: root.highestRevisions(query) }));
  }

  describe() {
    return this.#inOffice(0, ({ engine: { aggregates: books } }) => ({
      ...done,
      tally: books.tally,
      lost: books.lost,
      refused: this.#refused(),
    }));
  }

  noteRefused(request: RefusedRequest) {
    return this.#inOffice(0, () => {
      this.records.put(refusedKey, [request, ...this.#refused()].slice(0, limits.refusalsListedMax));
      return done;
    });
  }

  probe(request: RequestOf<"rendezvous", "probe">) {
    return this.#inOffice(0, (office) => office.probe(request));
  }

  mirror(piece: RequestOf<"rendezvous", "mirror">) {
    return this.atVersion(0, (life) => (life instanceof Standby ? life.mirror(piece) : gone));
  }

  suspect({ directoryVersion }: RequestOf<"rendezvous", "suspect">) {
    return this.#standingBy(directoryVersion, (standby) => standby.failureDetector.suspect());
  }

  succeed({ directoryVersion, reason }: RequestOf<"rendezvous", "succeed">) {
    return this.#standingBy(directoryVersion, (standby) => standby.claim(reason));
  }

  #standingBy(version: number, work: (standby: Standby) => Promise<void>) {
    return this.atVersion(version, async (life) => {
      if (life instanceof Standby) await work(life);
      return { ...done, directory: life.directory };
    });
  }

  /** A replica that is taken for the rendezvous may have won a claim whose answer it never got. */
  async #inOffice<Answer>(version: number, work: (office: Primary) => Answer): Promise<Awaited<Answer> | Refusal> {
    const refusal = this.active instanceof Standby ? await this.fetch() : undefined;
    return refusal ?? this.atVersion(version, (life) => (life instanceof Primary ? work(life) : gone));
  }

  #refused(): RefusedRequest[] {
    return this.records.get<RefusedRequest[]>(refusedKey) ?? [];
  }
}
