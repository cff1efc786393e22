import { DirectoryFollower } from "../../cluster/directory/follower.ts";
import { stopAnnouncer } from "../../cluster/directory/query-stops.ts";
import { Placer } from "../../cluster/placement/placer.ts";
import type { ReplicatedRole } from "../../cluster/replication/replica-link.ts";
import { Replicator } from "../../cluster/replication/replicator.ts";
import { BranchSplitter } from "../../cluster/scaling/branch-splitter.ts";
import type { Spans } from "../../core/archive/spans.ts";
import type { Cut } from "../../core/protocol/data/archive.ts";
import type { ReplyOf, Shipment } from "../../core/protocol/messages/messages.ts";
import type { StorePiece } from "../../core/protocol/messages/replication.ts";
import { done, unreachable } from "../../core/protocol/messages/reply.ts";
import type { Directory, Succession } from "../../core/protocol/metadata/directory.ts";
import { rendezvousName } from "../../core/protocol/names.ts";
import { cellOf, leavesOf, type Replica, rootId } from "../../core/tree/tree.ts";
import type { Port } from "../../runtime/port.ts";
import { Pump } from "../../runtime/pump.ts";
import { under } from "../../runtime/storage/keys.ts";
import { prefixedStore } from "../../runtime/storage/prefixed.ts";
import { Records } from "../../runtime/storage/records.ts";
import { Archive, type ArchiveHost } from "./archive/archive.ts";
import { AttributeTable } from "./attributes/attribute-table.ts";
import type { StreamMarks } from "./marks/stream-marks.ts";
import { Rebuilder } from "./rebuild/rebuilder.ts";
import { unarchivedAnnouncer } from "./rebuild/unarchived.ts";
import { RendezvousReplicas } from "./replication/replicas.ts";
import { takeoverRecovery } from "./replication/takeover-recovery.ts";
import { WindowEngine } from "./windows/window-engine.ts";

/** How long a call waits for the standbys to sync. Both are shorter than the caller's first deadline. */
const syncWaitMs = { parcel: 1000, read: 2500 } as const;

const scanWaitMs = 1000;
/** Standbys get the keys under this prefix. */
const copiedPrefix = "root/";

/** The primary rendezvous: runs the window engine, and replicates its store to the standbys. */
export class Primary extends DirectoryFollower implements ReplicatedRole, ArchiveHost {
  readonly placer: Placer;
  readonly engine: WindowEngine;
  readonly archive: Archive;
  readonly attributes: AttributeTable;
  readonly #replicator: Replicator;
  readonly #replicaSet: RendezvousReplicas;
  readonly #splitter: BranchSplitter;
  readonly #rebuilder: Rebuilder;
  readonly #pumps: Pump[];

  constructor(port: Port, records: Records, directory: Directory) {
    super(port, records, directory);
    this.placer = new Placer(port, this);
    this.#replicator = new Replicator(port, this, { copied: under(copiedPrefix), local: port.store });
    this.#replicaSet = new RendezvousReplicas(port, this, this.#replicator);
    this.#splitter = new BranchSplitter(port, records, this, rootId);
    const replicated = new Records(prefixedStore(this.#replicator.store, copiedPrefix));
    this.archive = new Archive(port, replicated, this);
    this.attributes = new AttributeTable(port, replicated, this);
    this.engine = new WindowEngine(port, replicated, this);
    const { aggregates } = this.engine;
    this.#rebuilder = new Rebuilder(port, this);
    this.#pumps = [
      this.#rebuilder,
      unarchivedAnnouncer(port, this, () => aggregates.unarchived),
      takeoverRecovery(port, this, () => aggregates.ledger.unreportedLeaves(leavesOf(this.directory.tree))),
      stopAnnouncer(port, this, () => aggregates.querySet.queries),
    ].map((work) => new Pump(port, work));
    if (this.engine.term < directory.succession.term) this.#replicaSet.tookOver();
    this.engine.adopt(directory);
  }

  get succession(): Succession {
    return this.directory.succession;
  }

  get busy(): boolean {
    return this.engine.busy;
  }

  get wakeAt(): number {
    return this.engine.wakeAt;
  }

  get sequence(): number {
    return this.engine.dispatcher.sequence;
  }

  get stableSequence(): number {
    return this.#replicator.stableSequence;
  }

  get applied(): Cut {
    return this.engine.aggregates.ledger.appliedSequences;
  }

  get unsure() {
    return this.engine.aggregates.ledger.unsure;
  }

  get marks(): StreamMarks {
    return this.engine.aggregates.marks;
  }

  get expiredBefore(): number {
    return this.archive.expiredBefore;
  }

  indexed(leaf: number): number {
    return this.archive.indexed(leaf);
  }

  whenStable(withinMs: number): Promise<boolean> {
    const sequence = this.engine.barrier();
    return this.#replicator.syncUntil(() => this.stableSequence >= sequence, withinMs);
  }

  readingsDeleted(spans: Spans): void {
    this.engine.scans.readingsDeleted(spans);
  }

  timesConcerned(attributesVersion: number): Spans {
    return this.attributes.timesConcerned(attributesVersion);
  }

  keepsAttributes(version: number): boolean {
    return this.attributes.keeps(version);
  }

  /** Gives the scans that a query waits for a moment to end, so that a seal or a read need seldom go without them. */
  async awaitScans(queryId?: string): Promise<void> {
    const until = this.port.now() + scanWaitMs;
    while (this.port.now() < until) {
      // What a window's series lack shows only when it is built.
      if (queryId !== undefined && this.engine.hasSeries(queryId)) this.engine.peek(queryId, null);
      this.pump();
      if (!this.engine.scans.isAwaited(queryId)) return;
      await this.#rebuilder.nextStep(until - this.port.now());
    }
  }

  mark() {
    return { ledger: this.applied, sequence: this.sequence };
  }

  sendPiece(replica: Replica, piece: StorePiece, deadlineMs: number) {
    return this.port.call(
      "rendezvous",
      rendezvousName(this.directory.incarnation, replica),
      "mirror",
      piece,
      deadlineMs,
    );
  }

  /** A primary that has been replaced erases itself, and must not act on its successor's list of replicas. */
  protected override accepts({ rendezvous }: Directory): boolean {
    if (rendezvous !== this.port.name) this.port.background(this.port.expire());
    return rendezvous === this.port.name;
  }

  protected override directoryChanged(previous: Directory): void {
    const reconfigured = this.directory.configVersion > previous.configVersion;
    this.#replicator.updateReplicas();
    this.engine.adopt(this.directory);
    if (reconfigured) this.#replicaSet.reconsider();
    this.pump();
  }

  alarm(): void {
    this.engine.runTurn();
    this.pump();
  }

  /** Starts the calls that are due, and sets the alarm. */
  pump(): void {
    const port = this.port;
    if (this.engine.needsSync) this.#replicator.requestSync();
    this.engine.needsSync = false;
    const pumps = this.#pumps;
    for (const pump of pumps) if (pump.ready) port.background(pump.run());
    const checks = [
      this.#replicator.pump(),
      this.engine.dispatcher.pump(),
      this.#replicaSet.tick(port.now()),
      this.archive.pump(),
      this.attributes.pump(),
    ];
    port.wakeBy(Math.min(this.engine.wakeAt, ...pumps.map((pump) => pump.checkAt(this.tuning.epochMs)), ...checks));
  }

  /** An empty parcel is a leaf's last before it goes quiet, so its reply waits for the earlier ones to be stable. */
  async ship(shipment: Shipment): Promise<ReplyOf<"rendezvous", "ship">> {
    if (this.#replicaSet.stalled) return unreachable;
    const { manifest } = shipment.parcel;
    this.#splitter.recordParcel(shipment.from, shipment.parcel);
    const applied = this.engine.applyParcel(shipment.parcel);
    if (applied) this.attributes.parcelApplied(shipment.parcel);
    const ledger = manifest.map(({ leaf }) => this.engine.aggregates.ledger.through(leaf));
    const stable = () => manifest.map(({ leaf }, index) => this.#replicator.stableThrough(leaf, ledger[index]!));
    this.#replicator.requestSync({ ifOld: true });
    this.pump();
    if (applied && manifest.every(({ after, through }) => after === through)) {
      const caughtUp = () => stable().every((through, index) => through === ledger[index]);
      await this.#replicator.syncUntil(caughtUp, syncWaitMs.parcel);
    }
    const directory = shipment.directoryVersion < this.directory.version ? this.directory : null;
    return { ...done, applied, ledger, stable: stable(), directory };
  }

  async stableThrough(leaf: number): Promise<ReplyOf<"rendezvous", "stableThrough">> {
    const through = this.engine.aggregates.ledger.through(leaf);
    if (cellOf(this.directory.tree, leaf)?.deposed) this.archive.noteFenced(leaf);
    return (await this.whenStable(syncWaitMs.read)) ? { ...done, through } : unreachable;
  }

  /** Runs `read`, and gives its answer once all the closed results that it may have seen are stable. */
  async readStable<Answer>(
    read: (engine: WindowEngine) => Answer,
  ): Promise<(Answer & { ok: true }) | typeof unreachable> {
    const answer = read(this.engine);
    const { sequence } = this;
    this.pump();
    const stable = await this.#replicator.syncUntil(() => this.stableSequence >= sequence, syncWaitMs.read);
    return stable ? { ...done, ...answer } : unreachable;
  }

  probe({ replica, directoryVersion }: { replica: number; directoryVersion: number }) {
    if (this.#replicaSet.stalled) return unreachable;
    const { version, succession } = this.directory;
    const wanted = directoryVersion > version || succession.replicas.some(({ id }) => id === replica);
    this.alarm();
    return { ...done, wanted, withinMs: this.#replicator.withinMs() };
  }
}
