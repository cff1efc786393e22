import { type DirectoryHolder, refreshDirectory, submitEdit } from "../../../cluster/directory/editor.ts";
import { meanLoad } from "../../../core/adaptation/triggers.ts";
import { done } from "../../../core/protocol/messages/reply.ts";
import { cellName } from "../../../core/protocol/names.ts";
import type { Edit } from "../../../core/tree/edits.ts";
import { callsPerSecondMax, type Load } from "../../../core/tree/load.ts";
import { cellOf, type Replica } from "../../../core/tree/tree.ts";
import { OneAtATime } from "../../../runtime/one-at-a-time.ts";
import { type Port, promptDeadlineMs } from "../../../runtime/port.ts";

const beatMs = 1500;
/** How long a standby waits for the next heartbeat before it probes the primary. */
export const heartbeatTimeoutMs = 3000;
/** The requests a second that a cell needs in order to add standbys, and to keep them. */
const rates = { add: 1, keep: 0.5 } as const;
/** A standby that misses this many heartbeats in a row is replaced. */
const missesMax = 4;

/** Keeps up a cell's number of standbys, and sends them heartbeats. An unwanted standby finds that out by probing. */
export class StandbyManager {
  readonly #port: Port;
  readonly #holder: DirectoryHolder;
  readonly #load: () => Load;
  readonly #misses = new Map<number, number>();
  readonly #wokeAt: number;
  #beatAt = 0;
  readonly #editing = new OneAtATime<boolean>();

  constructor(port: Port, holder: DirectoryHolder, load: () => Load) {
    this.#port = port;
    this.#holder = holder;
    this.#load = load;
    this.#wokeAt = port.now();
  }

  probe({ replica, directoryVersion }: { replica: number; directoryVersion: number }) {
    const listed = this.#listed.slice(0, this.#wanted).some(({ id }) => id === replica);
    const maybeListed = directoryVersion > this.#holder.directory.version && this.#listed.length < this.#wanted;
    return { ...done, wanted: listed || maybeListed, withinMs: heartbeatTimeoutMs };
  }

  /** Returns when to be called again. */
  tick(now: number): number {
    if (now < this.#beatAt) return this.#beatAt;
    const count = this.#wanted;
    if (count === 0) return Number.POSITIVE_INFINITY;
    this.#beatAt = now + beatMs;
    const listed = this.#listed.slice(0, count);
    for (const replica of listed) this.#port.background(this.#beat(replica));
    const hosts = this.#holder.placer.replicaHosts;
    if (listed.length < count && hosts.some((host) => !listed.some((replica) => replica.host === host)))
      this.#edit({ type: "enlist", cell: this.#holder.id, hosts, count });
    return this.#beatAt;
  }

  get #listed(): Replica[] {
    return cellOf(this.#holder.directory.tree, this.#holder.id)?.replicas ?? [];
  }

  /** Each level of the tree gets one more standby, since more depends on a higher cell. */
  get #wanted(): number {
    const { directory, tuning } = this.#holder;
    const cell = cellOf(directory.tree, this.#holder.id);
    if (!cell || cell.deposed || tuning.replicas === 0) return 0;
    const rate = meanLoad(this.#load().calls) * callsPerSecondMax;
    // A cell that has just taken over or restarted has little load history, so it keeps its standbys for a while.
    const since = this.#port.now() - 3 * heartbeatTimeoutMs;
    const tookOver = directory.tree.events.some(({ type, time }) => type === "failover" && time > since);
    const keeps = rate >= rates.keep || (this.#wokeAt > since && (rate > 0 || tookOver));
    return (this.#listed.length > 0 ? keeps : rate >= rates.add) ? tuning.replicas + cell.level : 0;
  }

  async #beat(replica: Replica): Promise<void> {
    const { incarnation } = this.#holder.directory;
    const request = { withinMs: heartbeatTimeoutMs };
    const reply = await this.#port.call("cell", cellName(incarnation, replica), "beat", request, 2 * promptDeadlineMs);
    const misses = reply.ok ? 0 : 1 + (this.#misses.get(replica.id) ?? 0);
    this.#misses.delete(replica.id);
    if (reply.ok) return;
    if (reply.code !== "gone" && misses < missesMax) return void this.#misses.set(replica.id, misses);
    const dismissal: Edit = { type: "dismiss", cell: this.#holder.id, replica: replica.id };
    if (reply.code === "gone")
      return void this.#editing.start(this.#port, () => this.#editIfListed(replica, dismissal));
    this.#holder.placer.markFailed(replica.host);
    this.#edit(dismissal);
  }

  /** A standby that is gone has usually resigned. A read shows that, and unlike an edit it writes no rows. */
  async #editIfListed(replica: Replica, edit: Edit): Promise<boolean> {
    if (!(await refreshDirectory(this.#port, this.#holder))) return false;
    return !this.#listed.some(({ id }) => id === replica.id) || submitEdit(this.#port, this.#holder, edit);
  }

  #edit(edit: Edit): void {
    this.#editing.start(this.#port, () => submitEdit(this.#port, this.#holder, edit));
  }
}
