import { type DirectoryHolder, refreshDirectory, submitEdit } from "../../../cluster/directory/editor.ts";
import { suspectCell } from "../../../cluster/failure-detection/failover-client.ts";
import type { LoadHistory } from "../../../cluster/scaling/load-history.ts";
import { weights } from "../../../core/adaptation/migration.ts";
import { isMergeCandidate, meanLoad, overloadIn } from "../../../core/adaptation/triggers.ts";
import type { TransferIds } from "../../../core/protocol/data/transfer.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { CellStatus } from "../../../core/protocol/messages/messages.ts";
import { type Region, regions } from "../../../core/protocol/regions.ts";
import { never } from "../../../core/protocol/time.ts";
import { callsPerSecondMax, inShares, type Load, leafLoad } from "../../../core/tree/load.ts";
import { ownsAny, regionOf, slotsOf } from "../../../core/tree/slots.ts";
import { cellOf, handoverOf, leavesOf } from "../../../core/tree/tree.ts";
import { OneAtATime } from "../../../runtime/one-at-a-time.ts";
import type { Port } from "../../../runtime/port.ts";
import type { HandoverPlan, HandoverSender } from "../handover/sender.ts";
import { isSmallEnoughToMerge } from "../log/storage-limit.ts";
import { chooseSibling, mergeCheckEpochs } from "./choose-sibling.ts";
import { planSplit, splitBenefit } from "./choose-slots.ts";
import { LeafPlacement } from "./placement.ts";
import { Throttle } from "./throttle.ts";

const handoverMsMax = 30_000;

interface ScalingLeaf extends DirectoryHolder {
  /** Whether the whole log has been shipped and forwarded. */
  readonly drained: boolean;
  readonly transfersTaken: TransferIds;
}

/** Decides when a leaf splits, moves, merges or retires, and throttles a leaf that is overloaded but cannot split. */
export class LeafScaler {
  readonly #port: Port;
  readonly #leaf: ScalingLeaf;
  readonly #loadHistory: LoadHistory;
  readonly #sender: HandoverSender;
  readonly #placement: LeafPlacement;
  #throttle: Throttle | undefined;
  readonly #acting = new OneAtATime();
  #awaited: { handover: number; since: number } | undefined;
  /** When next to consider a move or a merge. Jittered, so that two leaves do not keep choosing each other. */
  #reviewAt = 0;

  constructor(port: Port, leaf: ScalingLeaf, loadHistory: LoadHistory, sender: HandoverSender) {
    this.#port = port;
    this.#leaf = leaf;
    this.#loadHistory = loadHistory;
    this.#sender = sender;
    this.#placement = new LeafPlacement(leaf);
  }

  get status(): CellStatus {
    const { work, calls } = this.#loadHistory.load(this.#port.now());
    const overloaded = this.#throttle && overloadIn(leafLoad({ work, calls }));
    return { load: { work, calls }, overload: overloaded ? this.#throttle!.why : null };
  }

  /** Records a request's load by slot, even if it is refused. Returns the reason if the throttle refuses it. */
  admitLoad(now: number, region: Region, readings: Map<number, number>): string | undefined {
    const { epochMs, cellCapacity } = this.#leaf.tuning;
    const calls = 1 / readings.size;
    let total = 0;
    for (const [slot, count] of readings) {
      this.#loadHistory.add(now, slot, count, calls, calls * splitBenefit(readings.size));
      total += count;
    }
    this.#leaf.placer.inflow.add(now, region, weights.call + weights.reading * total);
    const cost = (1000 * Math.max(total / cellCapacity, 1 / callsPerSecondMax)) / epochMs;
    const throttle = this.#throttle;
    return throttle && !throttle.admits(now, epochMs, [...readings.keys()], cost) ? throttle.why : undefined;
  }

  /** Starts any action that is due. Returns when to be called again if no reading comes first. */
  tick(now: number): number {
    this.#loadHistory.saveIfWorthwhile(now);
    const action = this.#acting.busy ? undefined : this.#choose(now);
    if (action) this.#acting.start(this.#port, () => action.then(() => this.#afterAction()));
    const { epochMs } = this.#leaf.tuning;
    if (this.#acting.busy || this.#sender.busy) return now + Math.max(epochMs, 1000);
    return this.#hasPeers ? Math.max(this.#reviewAt, now + epochMs) : never;
  }

  get #hasPeers(): boolean {
    return leavesOf(this.#leaf.directory.tree).some(({ id, deposed }) => id !== this.#leaf.id && !deposed);
  }

  #choose(now: number): Promise<unknown> | undefined {
    const [port, leaf, id] = [this.#port, this.#leaf, this.#leaf.id];
    const { tree } = leaf.directory;
    if (!cellOf(tree, id)) return port.expire();
    if (this.#sender.busy) return this.#sender.finish();
    const due = now >= this.#reviewAt;
    // A receiver with no traffic would not otherwise learn how its handover ended.
    if (handoverOf(tree, id)) return due ? this.#watchSender() : undefined;
    if (!ownsAny(tree.owners, id)) {
      if (!leaf.drained) return undefined;
      return submitEdit(port, leaf, { type: "retire", cell: id, time: now, taken: leaf.transfersTaken });
    }
    const load = this.#loadHistory.load(now);
    const series = leafLoad(load);
    leaf.placer.reportLoad(() => meanLoad(series));
    const why = overloadIn(series);
    if (why) return this.#split(now, load, `Its ${why}`);
    this.#throttle = undefined;
    if (!due) return undefined;
    this.#postpone();
    const move = this.#placement.followTraffic(now);
    if (move) return this.#handOver(move);
    const mayMerge = this.#hasPeers && isMergeCandidate(series) && isSmallEnoughToMerge(port.store.bytes);
    return mayMerge ? this.#merge(load) : undefined;
  }

  #split(now: number, load: ReturnType<LoadHistory["load"]>, reason: string): Promise<void> | undefined {
    const { tree } = this.#leaf.directory;
    const loadBySlot = this.#loadHistory.loadByMember(now);
    const plan =
      leavesOf(tree).length < limits.leavesMax
        ? planSplit(load, loadBySlot, slotsOf(tree.owners, this.#leaf.id))
        : ({ possible: false, why: `the stream has its ${limits.leavesMax} leaves`, hotSlot: undefined } as const);
    if (plan.possible) {
      this.#throttle = undefined;
      return this.#handOver(this.#placement.split(plan.slots, loadBySlot, reason));
    }
    const why = `The cell is offered ${inShares(meanLoad(leafLoad(load)))}, but ${plan.why}.`;
    this.#throttle = Object.assign(this.#throttle ?? new Throttle(now), { why, hotSlot: plan.hotSlot });
    // A hot source cannot be split, but the leaf can still move nearer to it.
    const move = plan.hotSlot === undefined ? undefined : this.#placement.followTraffic(now);
    return move && this.#handOver(move);
  }

  /** Afterwards forgets the traffic of the regions that were handed over, so that it prompts no further move. */
  async #handOver(move: HandoverPlan): Promise<void> {
    if (move.slots.length > 0) await this.#sender.start(move);
    const kept = new Set(slotsOf(this.#leaf.directory.tree.owners, this.#leaf.id).map(regionOf));
    for (const region of regions) if (!kept.has(region)) this.#leaf.placer.inflow.forget(region);
  }

  async #merge(load: Load): Promise<void> {
    const series = leafLoad(load);
    const [port, leaf, id] = [this.#port, this.#leaf, this.#leaf.id];
    const { tree } = leaf.directory;
    const hosts = new Set(tree.cells.map(({ host }) => host));
    const suitable = [...hosts].filter((host) => this.#placement.mayMergeInto(host, load));
    const isFree = (leaf: number) => leaf !== id && !handoverOf(tree, leaf) && ownsAny(tree.owners, leaf);
    const free = leavesOf(tree).filter((other) => suitable.includes(other.host) && isFree(other.id));
    const siblings = free.filter(({ parent }) => parent === cellOf(tree, id)!.parent);
    const choice = await chooseSibling(port, leaf.directory, series, siblings.length > 0 ? siblings : free, leafLoad);
    const current = leaf.directory.tree;
    // Slots that arrived during the calls are not counted in `series`.
    if (current.owners !== tree.owners && slotsOf(current.owners, id).length !== slotsOf(tree.owners, id).length)
      return;
    if (choice && !handoverOf(current, id))
      await this.#handOver({
        target: { type: "merge", into: choice.into },
        reason: choice.reason,
        slots: slotsOf(current.owners, id),
      });
    // An idle leaf gets no receipts, so its copy of the tree may be out of date.
    else if (meanLoad(series) === 0) await refreshDirectory(port, leaf);
  }

  /** Suspects the sender of a slow handover. If it has failed unnoticed, this leaf would otherwise stay locked. */
  async #watchSender(): Promise<void> {
    const [port, leaf] = [this.#port, this.#leaf];
    await refreshDirectory(port, leaf);
    const handover = handoverOf(leaf.directory.tree, this.#leaf.id);
    if (handover?.id !== this.#awaited?.handover)
      this.#awaited = handover && { handover: handover.id, since: port.now() };
    else if (handover && port.now() > this.#awaited!.since + handoverMsMax) {
      const directory = await suspectCell(port, leaf.directory, handover.from);
      if (directory) leaf.adopt(directory);
      this.#awaited = undefined;
    }
  }

  #afterAction(): void {
    this.#postpone();
    this.#port.wakeBy(this.#port.now() + this.#leaf.tuning.epochMs);
  }

  #postpone(): void {
    this.#reviewAt = this.#port.now() + mergeCheckEpochs * this.#leaf.tuning.epochMs * (0.5 + this.#port.random());
  }
}
