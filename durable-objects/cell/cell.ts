import { StreamObject } from "../../cluster/directory/stream-object.ts";
import type { Handlers, IngestCall, RequestOf } from "../../core/protocol/messages/messages.ts";
import { done, gone, type Refusal, unreachable } from "../../core/protocol/messages/reply.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { idOf } from "../../core/protocol/names.ts";
import { cellOf, primaryOf } from "../../core/tree/tree.ts";
import { StandbyCell } from "./failover/standby.ts";
import { InnerCell } from "./inner-cell.ts";
import { Leaf } from "./leaf.ts";

/** The Durable Object for one node of a stream's tree. It routes each call to its role: leaf, inner cell or standby. */
export class Cell extends StreamObject<Leaf | InnerCell | StandbyCell> implements Handlers<"cell"> {
  protected belongs({ tree }: Directory): boolean {
    return (cellOf(tree, idOf(this.port.name)) ?? primaryOf(tree, idOf(this.port.name))) !== undefined;
  }

  /** A cell that has left the tree is built as a standby, since any role can erase itself. */
  protected build(directory: Directory): Leaf | InnerCell | StandbyCell {
    const level = cellOf(directory.tree, idOf(this.port.name))?.level;
    return new (level === undefined ? StandbyCell : level === 0 ? Leaf : InnerCell)(this.port, this.records, directory);
  }

  async ingest(request: IngestCall) {
    const reply = await this.#leafAt(request.configVersion, (leaf) => leaf.ingest(request));
    const behind = !reply.ok && reply.code === "stale" && reply.directory.version < request.directoryVersion;
    return behind ? this.#leafAt(request.directoryVersion, (leaf) => leaf.ingest(request)) : reply;
  }

  ship(request: RequestOf<"cell", "ship">) {
    const version = this.active instanceof StandbyCell ? request.directoryVersion : 0;
    return this.atVersion(version, (role) => (role instanceof InnerCell ? role.ship(request) : gone));
  }

  take(transfer: RequestOf<"cell", "take">) {
    return this.#leafAt(transfer.handover, (leaf) => leaf.receiver.take(transfer));
  }

  configure({ directory, drain }: RequestOf<"cell", "configure">) {
    return this.withDirectory(directory, async (role) =>
      drain && role instanceof Leaf && !(await role.drain(drain)) ? unreachable : done,
    );
  }

  recall({ directory }: RequestOf<"cell", "recall">) {
    return this.withDirectory(directory, (role) => {
      if (!(role instanceof Leaf)) return gone;
      role.reportNow();
      return done;
    });
  }

  cut(request: RequestOf<"cell", "cut">) {
    return this.#leafAt(request.directoryVersion, (leaf) => leaf.cut(request));
  }

  readLog(request: RequestOf<"cell", "readLog">) {
    return this.#leafAt(request.directoryVersion, (leaf) => leaf.readLog(request));
  }

  readUnsure({ directoryVersion, after = 0, last }: RequestOf<"cell", "readUnsure">) {
    return this.#leafAt(directoryVersion, (leaf) => leaf.readUnsure(after, last));
  }

  settle(request: RequestOf<"cell", "settle">) {
    return this.#leafAt(request.directoryVersion, (leaf) => leaf.settle(request));
  }

  status() {
    return this.atVersion(0, (role) => (role instanceof StandbyCell ? unreachable : { ...done, ...role.status }));
  }

  sources({ directoryVersion, ...range }: RequestOf<"cell", "sources">) {
    return this.#leafAt(directoryVersion, (leaf) => leaf.sources.page(range));
  }

  forgetSource({ directoryVersion, id }: RequestOf<"cell", "forgetSource">) {
    return this.#leafAt(directoryVersion, (leaf) => leaf.sources.forget(id));
  }

  forgetReadings(request: RequestOf<"cell", "forgetReadings">) {
    return this.#leafAt(request.directoryVersion, (leaf) => leaf.sources.forgetReadings(request));
  }

  deletions({ directoryVersion }: RequestOf<"cell", "deletions">) {
    return this.#leafAt(directoryVersion, ({ id, sources }) => ({ ...done, leaf: id, count: sources.deletions }));
  }

  resolveSources({ directoryVersion, deletions, sources }: RequestOf<"cell", "resolveSources">) {
    return this.#leafAt(directoryVersion, (leaf) => leaf.sources.resolve(sources, deletions[leaf.id]));
  }

  transfer(request: RequestOf<"cell", "transfer">) {
    return this.#leafAt(request.directoryVersion, (leaf) => leaf.transfer(request));
  }

  /** Answers `gone` if this is no longer a standby. The old primary then learns why from the directory. */
  beat({ withinMs }: RequestOf<"cell", "beat">) {
    return this.atVersion(0, (role) => {
      if (!(role instanceof StandbyCell && role.primary)) return gone;
      role.detector.expectHeartbeat(withinMs);
      return done;
    });
  }

  probe(request: RequestOf<"cell", "probe">) {
    const version = this.active instanceof StandbyCell ? request.directoryVersion : 0;
    return this.atVersion(version, (role) => (role instanceof StandbyCell ? gone : role.standbys.probe(request)));
  }

  suspect({ directoryVersion }: RequestOf<"cell", "suspect">) {
    return this.atVersion(directoryVersion, async (role) => {
      if (!(role instanceof StandbyCell)) return { ...done, directory: role.directory };
      await role.detector.suspect();
      return { ...done, directory: role.directory, busy: role.detector.primaryIsBusy };
    });
  }

  #leafAt<Answer>(version: number, work: (leaf: Leaf) => Answer): Promise<Awaited<Answer> | Refusal> {
    return this.atVersion(version, (role) => (role instanceof Leaf ? work(role) : gone));
  }
}
