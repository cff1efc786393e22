import type { Directory } from "../../core/protocol/directory.ts";
import { done, type ReplyOf, type Shipment, unreachable } from "../../core/protocol/messages.ts";
import { type Tuning, tuningOf } from "../../core/protocol/settings.ts";
import { leavesOf, rootId } from "../../core/tree/tree.ts";
import { Branching } from "../kit/branching.ts";
import { directoryKey } from "../kit/directory-copy.ts";
import { Placer } from "../kit/placer.ts";
import { Pump } from "../kit/pump.ts";
import { Records } from "../kit/records.ts";
import { stopNotices } from "../kit/stop-notices.ts";
import type { Port } from "../port.ts";
import { Recalls } from "./recalls.ts";
import { Recruiting } from "./replication/recruiting.ts";
import { type Primary, Replication } from "./replication/replication.ts";
import { Root } from "./root.ts";

/** How long a call waits for a sync, within its caller's first deadline. */
const syncWaitMs = { parcel: 1000, read: 2500 } as const;

/** The rendezvous in office: its root, whose store is mirrored, and all that is its own and goes with it. */
export class Office implements Primary {
  directory: Directory;
  tuning: Tuning;
  readonly placer: Placer;
  readonly root: Root;
  readonly #port: Port;
  readonly #records: Records;
  readonly #replication: Replication;
  readonly #recruiting: Recruiting;
  readonly #branching: Branching;
  readonly #recalls: Pump;
  readonly #stopNotices: Pump;

  constructor(port: Port, records: Records, directory: Directory) {
    this.#port = port;
    this.#records = records;
    this.directory = directory;
    this.tuning = tuningOf(directory.settings);
    this.placer = new Placer(port, this);
    this.#replication = new Replication(port, this);
    this.#recruiting = new Recruiting(port, this, this.#replication);
    this.#branching = new Branching(port, records, this, rootId);
    this.root = new Root(port, new Records(this.#replication.store), this);
    this.#recalls = new Pump(
      port,
      new Recalls(port, this, () => this.root.books.ledger.unheard(leavesOf(this.directory.tree))),
    );
    this.#stopNotices = new Pump(
      port,
      stopNotices(port, this, () => this.root.books.querySet.queries),
    );
    if (this.root.term < directory.succession.term) this.#recruiting.succeeded();
    this.root.adopt(directory);
  }

  get busy(): boolean {
    return this.root.busy;
  }

  get wakeAt(): number {
    return this.root.wakeAt;
  }

  get sequence(): number {
    return this.root.dispatch.sequence;
  }

  get stableSequence(): number {
    return this.#replication.stableSequence;
  }

  mark() {
    return { ledger: this.root.books.ledger.throughs, sequence: this.sequence };
  }

  adopt(directory: Directory): void {
    if (directory.version <= this.directory.version) return;
    // It must not so much as look at its successor's list of replicas.
    if (directory.rendezvous !== this.#port.name) {
      this.#port.background(this.#port.expire());
      return;
    }
    const reconfigured = directory.configVersion > this.directory.configVersion;
    this.#records.put(directoryKey, directory);
    this.directory = directory;
    this.tuning = tuningOf(directory.settings);
    this.#replication.follow();
    this.root.adopt(directory);
    if (reconfigured) this.#recruiting.reconsider();
    this.replicated();
  }

  alarm(): void {
    this.root.turn();
    this.replicated();
  }

  /** Starts whatever can go out now, and sets the alarm. */
  replicated(): void {
    const port = this.#port;
    if (this.root.swept) this.#replication.urge();
    this.root.swept = false;
    const pumps = [this.#recalls, this.#stopNotices];
    for (const pump of pumps) if (pump.ready) port.background(pump.run());
    const checks = [this.#replication.pump(), this.root.dispatch.pump(), this.#recruiting.tick(port.now())];
    port.wakeBy(Math.min(this.root.wakeAt, ...pumps.map((pump) => pump.checkAt(this.tuning.epochMs)), ...checks));
  }

  /** A parcel with nothing in it is a leaf's last word for now, so it is answered when all before it is stable. */
  async ship(shipment: Shipment): Promise<ReplyOf<"rendezvous", "ship">> {
    if (this.#recruiting.stalled) return unreachable;
    const { manifest } = shipment.parcel;
    this.#branching.note(shipment.from, shipment.parcel);
    const applied = this.root.take(shipment.parcel);
    const ledger = manifest.map(({ leaf }) => this.root.books.ledger.through(leaf));
    const stable = () => manifest.map(({ leaf }, index) => this.#replication.stableThrough(leaf, ledger[index]!));
    this.#replication.urge({ ifOld: true });
    this.replicated();
    if (applied && manifest.every(({ after, through }) => after === through)) {
      await this.#replication.until(
        () => stable().every((through, index) => through === ledger[index]),
        syncWaitMs.parcel,
      );
    }
    const directory = shipment.directoryVersion < this.directory.version ? this.directory : null;
    return { ...done, applied, ledger, stable: stable(), directory };
  }

  /** Runs `read`, and gives its answer once all the closed results that it may have seen are stable. */
  async stably<Answer>(read: (root: Root) => Answer): Promise<(Answer & { ok: true }) | typeof unreachable> {
    const answer = read(this.root);
    const { sequence } = this;
    this.replicated();
    const stable = await this.#replication.until(() => this.stableSequence >= sequence, syncWaitMs.read);
    return stable ? { ...done, ...answer } : unreachable;
  }

  probe({ replica, directoryVersion }: { replica: number; directoryVersion: number }) {
    if (this.#recruiting.stalled) return unreachable;
    const { version, succession } = this.directory;
    const wanted = directoryVersion > version || succession.replicas.some(({ id }) => id === replica);
    this.alarm();
    return { ...done, wanted, withinMs: this.#replication.withinMs() };
  }
}
