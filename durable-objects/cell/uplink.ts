import { weights } from "../../core/adaptation/migration.ts";
import type { Receipt, Reply, Shipment } from "../../core/protocol/messages.ts";
import { cellName, hostIn, idOf } from "../../core/protocol/names.ts";
import { groupsIn, type Parcel } from "../../core/protocol/parcel.ts";
import { cellOf, depthOf } from "../../core/tree/tree.ts";
import type { DirectoryHolder } from "../kit/tree-editor.ts";
import type { Port } from "../port.ts";

/** What each inner cell on the way may add: its hold, and a round trip. */
const levelMs = 400;

/** A cell's way up. An inner cell stores no data, so when a parent fails, the rendezvous itself will do. */
export class Uplink {
  readonly #port: Port;
  readonly #holder: DirectoryHolder;
  readonly #id: number;
  #parentFailures = 0;

  constructor(port: Port, holder: DirectoryHolder) {
    this.#port = port;
    this.#holder = holder;
    this.#id = idOf(port.name);
  }

  async ship(parcel: Parcel, deadlineMs: number): Promise<Reply<Receipt>> {
    const { tree, incarnation, rendezvous, version } = this.#holder.directory;
    const shipment: Shipment = { parcel, from: this.#id, directoryVersion: version, deadlineMs };
    const parent = this.#parentFailures < 2 ? cellOf(tree, cellOf(tree, this.#id)?.parent ?? 0) : undefined;
    const { placer } = this.#holder;
    placer.outflow.add(
      this.#port.now(),
      parent?.host ?? hostIn(rendezvous)!,
      weights.call + weights.group * groupsIn(parcel),
    );
    let reply =
      parent &&
      (await this.#port.call(
        "cell",
        cellName(incarnation, parent),
        "ship",
        shipment,
        deadlineMs + depthOf(tree, parent.id) * levelMs,
      ));
    this.#parentFailures = reply && !reply.ok ? this.#parentFailures + 1 : 0;
    if (!reply || (!reply.ok && reply.code === "gone")) {
      reply = await this.#port.call("rendezvous", rendezvous, "ship", shipment, deadlineMs);
    }
    if (!reply.ok && reply.code === "gone") return this.#port.expire();
    if (reply.ok && reply.directory) this.#holder.adopt(reply.directory);
    return reply;
  }
}
