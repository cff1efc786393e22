import type { DirectoryHolder } from "../../../cluster/directory/editor.ts";
import { fetchDirectory } from "../../../cluster/directory/fetch.ts";
import { suspectCell, suspectRendezvous } from "../../../cluster/failure-detection/failover-client.ts";
import { weights } from "../../../core/adaptation/migration.ts";
import { groupsIn, type Parcel } from "../../../core/protocol/data/parcel.ts";
import type { Receipt, Shipment } from "../../../core/protocol/messages/messages.ts";
import { type Reply, unreachable } from "../../../core/protocol/messages/reply.ts";
import type { Directory } from "../../../core/protocol/metadata/directory.ts";
import { cellName, hostIn } from "../../../core/protocol/names.ts";
import { cellOf, depthOf, rootId } from "../../../core/tree/tree.ts";
import { OneAtATime } from "../../../runtime/one-at-a-time.ts";
import type { Port } from "../../../runtime/port.ts";

/** The delay that each inner cell on the way may add: its hold, and a round trip. */
const levelMs = 400;

/** Sends a cell's parcels to its parent. If the parent fails, they go to the rendezvous, as a parent stores no data. */
export class Uplink {
  readonly #port: Port;
  readonly #holder: DirectoryHolder;
  #parentFailures = 0;
  #rendezvousFailures = 0;
  readonly #suspecting = new OneAtATime();

  constructor(port: Port, holder: DirectoryHolder) {
    this.#port = port;
    this.#holder = holder;
  }

  async ship(parcel: Parcel, deadlineMs: number): Promise<Reply<Receipt>> {
    const port = this.#port;
    const { tree, incarnation, rendezvous, version } = this.#holder.directory;
    const shipment: Shipment = { parcel, from: this.#holder.id, directoryVersion: version, deadlineMs };
    const parent = this.#parentFailures < 2 ? cellOf(tree, cellOf(tree, this.#holder.id)?.parent ?? rootId) : undefined;
    const nextHost = parent?.host ?? hostIn(rendezvous)!;
    this.#holder.placer.outflow.add(port.now(), nextHost, weights.call + weights.group * groupsIn(parcel));
    const viaParentMs = deadlineMs + depthOf(tree, parent?.id ?? rootId) * levelMs;
    let reply = parent && (await port.call("cell", cellName(incarnation, parent), "ship", shipment, viaParentMs));
    this.#parentFailures = reply && !reply.ok ? this.#parentFailures + 1 : 0;
    if (this.#parentFailures === 2) this.#suspect(() => suspectCell(port, this.#holder.directory, parent!.id));
    if (!reply || (!reply.ok && reply.code === "gone")) {
      reply = await port.call("rendezvous", rendezvous, "ship", shipment, deadlineMs);
      this.#rendezvousFailures = reply.ok ? 0 : this.#rendezvousFailures + 1;
    }
    if (reply.ok && reply.directory) this.#holder.adopt(reply.directory);
    else if (!reply.ok && reply.code === "gone") {
      // The rendezvous has been replaced, or the stream deleted.
      const fetched = await fetchDirectory(port, incarnation);
      if (fetched.ok) this.#holder.adopt(fetched.directory);
      else if (fetched.code === "gone") return port.expire();
      return unreachable;
    } else if (!reply.ok && this.#rendezvousFailures >= 2)
      this.#suspect(() => suspectRendezvous(port, this.#holder.directory));
    return reply;
  }

  #suspect(findOut: () => Promise<Directory | undefined>): void {
    this.#suspecting.start(this.#port, async () => {
      const directory = await findOut();
      if (directory) this.#holder.adopt(directory);
    });
  }
}
