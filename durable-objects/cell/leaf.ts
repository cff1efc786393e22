import { DirectoryFollower } from "../../cluster/directory/follower.ts";
import { suspectRendezvous } from "../../cluster/failure-detection/failover-client.ts";
import { type LanesState, newLanesState } from "../../cluster/multicast/lanes.ts";
import { Placer } from "../../cluster/placement/placer.ts";
import { LoadHistory } from "../../cluster/scaling/load-history.ts";
import { Batch } from "../../core/batch/batch.ts";
import type { TransferIds } from "../../core/protocol/data/transfer.ts";
import { limits } from "../../core/protocol/limits.ts";
import type {
  CellStatus,
  IngestCall,
  IngestVerdicts,
  ReplyOf,
  RequestOf,
} from "../../core/protocol/messages/messages.ts";
import { done, type Refusal, type Reply, unreachable } from "../../core/protocol/messages/reply.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { formatDuration, never } from "../../core/protocol/time.ts";
import { ownerOf } from "../../core/tree/slots.ts";
import { isDeposed } from "../../core/tree/tree.ts";
import { readingsBySlot } from "../../ingest/source-index.ts";
import { asReplied } from "../../ingest/verdicts.ts";
import { OneAtATime } from "../../runtime/one-at-a-time.ts";
import { type Port, promptDeadlineMs } from "../../runtime/port.ts";
import { Pump } from "../../runtime/pump.ts";
import type { Records } from "../../runtime/storage/records.ts";
import { Archiver, type ArchivingState, newArchivingState } from "./archiving/archiver.ts";
import { LogReader } from "./archiving/log-reader.ts";
import { learnUnarchived, unarchivedUnknown, unarchivedWaitMs } from "./archiving/upgrade.ts";
import { leafAttributes } from "./attributes.ts";
import { RecentReplies } from "./dedupe/recent-replies.ts";
import { Settler } from "./dedupe/settler.ts";
import { FailoverWork } from "./failover/failover-work.ts";
import { StandbyManager } from "./failover/standby-manager.ts";
import { Forwarder } from "./forwarding/forwarder.ts";
import { HandoverReceiver } from "./handover/receiver.ts";
import { HandoverSender } from "./handover/sender.ts";
import { LeafStore, type LeafStoreState } from "./log/leaf-store.ts";
import type { LogEntry } from "./log/log.ts";
import { LeafScaler } from "./scaling/split-or-merge.ts";
import { Shipper, type ShippingState } from "./shipping/shipper.ts";
import { LeafSources } from "./sources/leaf-sources.ts";

const progressKey = "progress";
/** Alarms are billed, so a lone small request is shipped at once, and sets only a late alarm in case of a crash. */
const trickle = { afterMs: 5000, readings: 16, alarmMs: 30_000 } as const;
/** How long a call for a frozen slot waits before the router is told to retry. Most handovers end sooner. */
const frozenHoldMs = 1000;
/** How long a seal's call waits for settling before its caller is told to retry. */
const settlingWait = { forMs: 2500, pauseMs: 50 } as const;

/** Stored as one record. `journal` is the log's state. */
interface Progress {
  journal: LeafStoreState;
  shipping: ShippingState;
  forwarding: LanesState;
  /** Absent in what an earlier release stored. */
  archiving?: ArchivingState;
}

/**
 * A cell that ingests readings: it drops duplicates, logs the rest, and replies. It then ships partial aggregates of
 * its log up the tree, writes the log to the archive, and forwards the raw readings to any subscribers.
 */
export class Leaf extends DirectoryFollower {
  readonly placer: Placer;
  readonly receiver: HandoverReceiver;
  readonly standbys: StandbyManager;
  readonly sources: LeafSources;
  readonly #progress: Progress;
  #savedProgress: string;
  readonly #store: LeafStore;
  readonly #shipper: Shipper;
  readonly #forwarder: Forwarder;
  readonly #shipPump: Pump;
  readonly #archiver: Archiver;
  readonly #archivePump: Pump;
  readonly #logReader: LogReader;
  readonly #settler: Settler;
  readonly #learningUnarchived = new OneAtATime();
  readonly #sender: HandoverSender;
  readonly #scaler: LeafScaler;
  readonly #failover: FailoverWork;
  readonly #replies = new RecentReplies();
  #acceptedAt = Number.NEGATIVE_INFINITY;

  constructor(port: Port, records: Records, directory: Directory) {
    super(port, records, directory);
    this.placer = new Placer(port, this);
    this.#progress = records.get<Progress>(progressKey) ?? {
      journal: { checkpointed: 0, trimmed: 0 },
      shipping: { applied: 0, stable: 0, askAt: 0, quiet: true, failingSince: null },
      forwarding: newLanesState(),
    };
    this.#savedProgress = JSON.stringify(this.#progress);
    const isFirstRun = !this.#progress.archiving || !this.#progress.journal.horizon;
    const store = new LeafStore(port, records, this, this.#progress.journal, () => this.#saveAndTrim());
    const loadHistory = new LoadHistory(records, () => ({
      epochMs: this.tuning.epochMs,
      workPerSecond: this.tuning.cellCapacity,
    }));
    this.#store = store;
    this.#progress.archiving ??= newArchivingState(store.log.last);
    const { shipping, archiving } = this.#progress;
    this.#settler = new Settler(records, store, {
      stable: () => shipping.stable,
      watched: () => this.#forwarder.watched,
      countSources: (changes) => this.sources.count(changes),
      logged: (entry) => this.logged(entry),
    });
    this.#shipper = new Shipper(port, store.log, this, shipping, {
      start: archiving.start,
      unsureAfter: (sequence) => this.#settler.unsureAfter(sequence),
    });
    this.#archiver = new Archiver(port, store.log, this, archiving, shipping);
    this.#archivePump = new Pump(port, this.#archiver);
    this.#logReader = new LogReader(store.log, archiving.start);
    this.#forwarder = new Forwarder(port, store.log, this, this.#progress.forwarding);
    this.#shipPump = new Pump(port, this.#shipper);
    this.#sender = new HandoverSender(port, records, this, store, loadHistory);
    this.receiver = new HandoverReceiver(port, records, this, { store, loadHistory, sender: this.#sender });
    this.sources = new LeafSources(port, {
      store,
      sender: this.#sender,
      owns: (slot) => this.#owns(slot),
      serves: (slot) => this.serves(slot),
      transfer: (sources) => this.#failover.transfers.post([{ sources }]),
      attributes: (version, fields) => leafAttributes(port, this, version, fields),
    });
    this.#scaler = new LeafScaler(port, this, loadHistory, this.#sender);
    this.standbys = new StandbyManager(port, this, () => loadHistory.load(port.now()));
    this.#failover = new FailoverWork(port, records, this, { store, sender: this.#sender, shipper: this.#shipper });
    // Where the archive and the identities start must be stored before anything more is logged.
    if (isFirstRun) this.#saveAndTrim();
  }

  get status(): CellStatus {
    const { load, overload } = this.#scaler.status;
    return { load, overload: this.#backlogRefusal(this.port.now())?.message ?? this.#store.whyFull ?? overload };
  }

  get drained(): boolean {
    const sent = this.#shipper.dueAt() === never && this.#forwarder.lanes.idle;
    const passedOn = !this.#failover.rejoining && this.#failover.transfers.idle;
    return sent && passedOn && this.#isSettled && this.#isArchived(this.#lastCounted);
  }

  get transfersTaken(): TransferIds {
    return this.#failover.receiver.taken;
  }

  get bucketFailing(): boolean {
    return this.#progress.archiving!.bucketFailing === true;
  }

  protected override directoryChanged(previous: Directory): void {
    const reconfigured = this.directory.configVersion > previous.configVersion;
    const rendezvousChanged = this.directory.rendezvous !== previous.rendezvous;
    this.receiver.reconcile();
    // A shorter epoch or a seal can bring deadlines forward.
    if (reconfigured) this.port.wakeBy(this.port.now() + this.tuning.shipMs);
    if (rendezvousChanged || this.#failover.rejoining) this.reportNow();
  }

  /** Ships a parcel at once. The rendezvous may be a new one, which lacks the parcels that were not yet stable. */
  reportNow(): void {
    this.#shipper.reportNow();
    this.#shipPump.hurry();
    this.#failover.hurry();
    this.port.wakeBy(this.port.now());
  }

  /** A parcel finds the rendezvous's successor, or has a standby take over. A deposed leaf ships none. */
  findRendezvous(): void {
    if (!this.#deposed) this.reportNow();
    else this.port.background(suspectRendezvous(this.port, this.directory).then((found) => found && this.adopt(found)));
  }

  serves(slot: number): boolean {
    return this.#owns(slot) && !this.#sender.isFrozen(slot);
  }

  /** Must be called with each new log entry. */
  logged(entry: LogEntry): void {
    this.#shipper.foldAhead(entry);
    this.#forwarder.note(entry);
    this.#archiver.note(entry);
  }

  logGap(reason: string): void {
    if (this.#forwarder.watched) this.#forwarder.note(this.#store.appendGap(reason, this.port.now()));
  }

  /**
   * Answers once the rendezvous knows of the readings, so that their windows stay incomplete until they are settled.
   */
  async transfer(request: RequestOf<"cell", "transfer">): Promise<ReplyOf<"cell", "transfer">> {
    const taken = this.#failover.receiver.receive(request, this.port.now());
    this.port.wakeBy(this.port.now() + this.tuning.shipMs);
    const awaited = taken && !this.#deposed && request.transfers.some(({ readings }) => readings);
    return awaited && !(await this.shipUntil("applied")) ? unreachable : { ...done, taken };
  }

  async ingest(request: IngestCall): Promise<ReplyOf<"cell", "ingest">> {
    const batch = request.batch && new Batch(request.batch);
    const readings = readingsBySlot(request.region, batch, request.rejections);
    let reply = this.#ingestNow(request, batch, readings);
    if (reply === unarchivedUnknown) {
      const learnt = this.#learningUnarchived.run(() => learnUnarchived(this.port, this, () => this.#report()));
      await Promise.race([learnt, this.port.sleep(unarchivedWaitMs)]);
      reply = this.#ingestNow(request, batch, readings);
    }
    if (reply.ok || reply.code !== "frozen") return reply;
    await Promise.race([this.#sender.finish(), this.port.sleep(frozenHoldMs)]);
    return this.#ingestNow(request, batch, readings);
  }

  /**
   * Sends the log on. True once every reading that was acknowledged before this call has reached `stage`. Unsure
   * readings are left out, except that "stable" waits for those from before the seal.
   */
  async drain(stage: "applied" | "stable" | "archived"): Promise<boolean> {
    if (this.#deposed) return false;
    if (stage === "stable" && !(await this.#settleSealed())) return false;
    const { last } = this.#store.log;
    const { state } = this.#shipper;
    const shipped = await this.#shipPump.runUntil(() => (stage === "applied" ? state.applied : state.stable) >= last);
    if (!shipped || stage === "applied") return shipped;
    const drained = stage === "stable" || (await this.#archiveThrough(last));
    // Unless this is saved, a restart forgets that the log is stable, and its segment waits for the next time to ask.
    this.#afterSending();
    return drained;
  }

  /** Unlike `drain`, this does not count on the leaf going quiet, and does not wait for unsure readings. */
  async shipUntil(stage: "applied" | "stable"): Promise<boolean> {
    const { last } = this.#store.log;
    const { state } = this.#shipper;
    if (!(await this.#shipPump.runUntil(() => state.applied >= last))) return false;
    if (stage === "applied" || state.stable >= last) return true;
    const request = { directoryVersion: 0, leaf: this.id };
    const reply = await this.port.call(
      "rendezvous",
      this.directory.rendezvous,
      "stableThrough",
      request,
      3 * promptDeadlineMs,
    );
    return reply.ok && reply.through >= last;
  }

  cut({ round }: RequestOf<"cell", "cut">): ReplyOf<"cell", "cut"> {
    if (this.#failover.rejoining) return unreachable;
    const superseded = round !== undefined && !this.#settler.begin(round);
    const settledLately = this.#settler.settledLately(this.port.now());
    return { ...done, through: this.#lastCounted, unsure: this.#store.unsure.summary, superseded, settledLately };
  }

  readUnsure(after: number, last: number): ReplyOf<"cell", "readUnsure"> {
    return { ...done, batches: this.#store.unsure.read(after, last) };
  }

  settle({ round, batches }: RequestOf<"cell", "settle">): ReplyOf<"cell", "settle"> {
    const settled = !this.#deposed && this.#settler.settle(round, batches, this.port.now());
    if (settled) this.reportNow();
    return { ...done, settled };
  }

  readLog(range: RequestOf<"cell", "readLog">): ReplyOf<"cell", "readLog"> {
    return { ...done, ...this.#logReader.read(range) };
  }

  alarm(): void {
    const now = this.port.now();
    this.#failover.run();
    // Save when the sends end too, or a leaf that is evicted between every two alarms would never make progress.
    const sends = [this.#forwarder.lanes.run(), this.#shipPump.run()];
    this.port.background(Promise.all(sends).then(() => this.#saveAndTrim()));
    if (this.#archivePump.ready) this.port.background(this.#archivePump.run().then(() => this.#saveAndTrim()));
    const upkeepAt = this.#store.runUpkeep(now);
    this.#saveAndTrim();
    this.port.wakeBy(Math.min(this.#pumpsCheckAt(), upkeepAt, this.#scaler.tick(now), this.standbys.tick(now)));
  }

  /** Never awaits, so its checks still hold when the readings are logged. */
  #ingestNow(request: IngestCall, batch: Batch | null, readings: Map<number, number>): ReplyOf<"cell", "ingest"> {
    const earlier = this.#replies.get(request.callId);
    if (earlier) return { ok: true, ...earlier };
    const slots = [...readings.keys()];
    // The router decoded and routed the batch under a directory that may have changed since.
    if (request.configVersion < this.directory.configVersion || !slots.every((slot) => this.#owns(slot))) {
      return { ok: false, code: "stale", directory: this.directory };
    }
    if (slots.some((slot) => this.#sender.isFrozen(slot))) return { ok: false, code: "frozen" };

    const now = this.port.now();
    if (batch && this.#store.awaitsUnarchived(batch, now)) return unarchivedUnknown;
    const message = this.#scaler.admitLoad(now, request.region, readings);
    const refusal =
      message === undefined ? this.#backlogRefusal(now) : ({ ok: false, code: "overloaded", message } as const);
    const reply = refusal ?? this.#accept(request, batch, now);
    const trickles =
      this.#shipPump.ready && now > this.#acceptedAt + trickle.afterMs && (batch?.count ?? 0) <= trickle.readings;
    this.#acceptedAt = now;
    const forwarded = this.#forwarder.lanes.run();
    const shipped = this.#shipPump.ready && this.#shipPump.run();
    if (trickles) this.port.background(Promise.all([forwarded, shipped]).then(() => this.#afterSending()));
    else if (shipped) this.port.background(shipped);
    this.port.wakeBy(trickles ? now + trickle.alarmMs : Math.min(this.#pumpsCheckAt(), now + this.tuning.shipMs));
    return reply;
  }

  #archiveThrough(sequence: number): Promise<boolean> {
    this.#archiver.hurry(sequence);
    return this.#archivePump.runUntil(() => this.#isArchived(sequence));
  }

  #afterSending(): void {
    this.#saveAndTrim();
    this.port.wakeBy(this.#pumpsCheckAt());
  }

  #accept(request: IngestCall, batch: Batch | null, now: number): Reply<IngestVerdicts> {
    const entry = this.#store.accept(batch, request, now, this.#forwarder.watched);
    if ("ok" in entry) return entry;
    this.logged(entry);
    const judged = { verdicts: asReplied(entry.verdicts), judgedAt: now };
    this.#replies.add(request.callId, judged);
    return { ...done, ...judged, warning: this.#store.warning };
  }

  get #deposed(): boolean {
    return isDeposed(this.directory.tree, this.id);
  }

  /** The last sequence that this leaf has counted or will count. What lies past a fence counts at other leaves. */
  get #lastCounted(): number {
    return this.#failover.fence ?? this.#store.log.last;
  }

  #report(): Promise<void> {
    this.reportNow();
    return this.#shipPump.run();
  }

  /** A window that a seal closes must have all its readings. False if some are still unsure after a short wait. */
  async #settleSealed(): Promise<boolean> {
    const waiting = () => (this.#store.unsure.summary?.span.from ?? never) < this.directory.lateBefore;
    const deadline = this.port.now() + settlingWait.forMs;
    // The rendezvous learns from a parcel that there is something to settle.
    if (waiting() && !(await this.drain("applied"))) return false;
    while (waiting() && this.port.now() < deadline) await this.port.sleep(settlingWait.pauseMs);
    return !waiting();
  }

  get #isSettled(): boolean {
    return this.#store.unsure.summary === null;
  }

  #isArchived(sequence: number): boolean {
    return this.#progress.archiving!.stable >= sequence;
  }

  #owns(slot: number): boolean {
    return ownerOf(this.directory.tree.owners, slot) === this.id;
  }

  #backlogRefusal(now: number): (Refusal & { message: string }) | undefined {
    const { failingSince } = this.#shipper.state;
    if (failingSince !== null && now - failingSince > limits.backlogMsMax) {
      const message = `The stream's results have been out of reach for ${formatDuration(now - failingSince)}.`;
      return { ok: false, code: "cut_off", message };
    }
    if (this.#shipper.backlog > limits.backlogReadingsMax) {
      return { ok: false, code: "overloaded", message: "Readings are arriving faster than the queries can take them." };
    }
    return undefined;
  }

  #pumpsCheckAt(): number {
    const { epochMs } = this.tuning;
    const pumps = [this.#shipPump, this.#forwarder.lanes, this.#archivePump, this.#failover];
    return Math.min(...pumps.map((pump) => pump.checkAt(epochMs)));
  }

  #saveAndTrim(): void {
    const progress = this.#progress;
    const sent = Math.min(progress.shipping.stable, this.#forwarder.lanes.through);
    this.#store.trim(Math.min(sent, this.#sender.needsLogAfter, this.#archiver.needsLogAfter));
    const json = JSON.stringify(progress);
    if (json !== this.#savedProgress) this.records.put(progressKey, progress);
    this.#savedProgress = json;
  }
}
