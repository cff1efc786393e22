import { type DirectoryHolder, refreshDirectory, submitEdit } from "../../../cluster/directory/editor.ts";
import { suspectCell } from "../../../cluster/failure-detection/failover-client.ts";
import type { LoadHistory } from "../../../cluster/scaling/load-history.ts";
import { weights } from "../../../core/adaptation/migration.ts";
import { isMergeCandidate, meanLoad, overloadIn } from "../../../core/adaptation/triggers.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { CellStatus } from "../../../core/protocol/messages/messages.ts";
import { idOf } from "../../../core/protocol/names.ts";
import { type Region, regions } from "../../../core/protocol/regions.ts";
import { never } from "../../../core/protocol/time.ts";
import { callsPerSecondMax, inShares, type Load, leafLoad } from "../../../core/tree/load.ts";
import { ownsAny, regionOf, slotsOf } from "../../../core/tree/slots.ts";
import { cellOf, handoverOf, leavesOf } from "../../../core/tree/tree.ts";
import type { Port } from "../../../runtime/port.ts";
import type { HandoverPlan, HandoverSender } from "../handover/sender.ts";
import { isSmallEnoughToMerge } from "../log/storage-limit.ts";
import { chooseSibling, mergeCheckEpochs } from "./choose-sibling.ts";
import { partingShare, planSplit } from "./choose-slots.ts";
import { LeafPlacement } from "./placement.ts";
import { Throttle } from "./throttle.ts";

const handoverMsMax = 30_000;

interface ScalingLeaf extends DirectoryHolder {
  /** Whether everything in the log has gone wherever it was owed. */
  readonly drained: boolean;
}

/** A leaf's decisions about itself: to split, to move, to merge, to retire, or to refuse what it cannot carry. */
export class LeafScaler {
  readonly #port: Port;
  readonly #owner: ScalingLeaf;
  readonly #signatures: LoadHistory;
  readonly #giving: HandoverSender;
  readonly #id: number;
  readonly #siting: LeafPlacement;
  #throttle: Throttle | undefined;
  #acting = false;
  #awaited: { handover: number; since: number } | undefined;
  /** When next to ask siblings or the directory. Jittered, so that two leaves do not keep choosing each other. */
  #lookAt = 0;

  constructor(port: Port, owner: ScalingLeaf, signatures: LoadHistory, giving: HandoverSender) {
    this.#port = port;
    this.#owner = owner;
    this.#signatures = signatures;
    this.#giving = giving;
    this.#id = idOf(port.name);
    this.#siting = new LeafPlacement(owner, this.#id);
  }

  get status(): CellStatus {
    const { work, calls } = this.#signatures.load(this.#port.now());
    const overloaded = this.#throttle && overloadIn(leafLoad({ work, calls }));
    return { load: { work, calls }, overload: overloaded ? this.#throttle!.why : null };
  }

  /** Counts a request's readings by slot, and says why it must be refused, if it must. Refused load counts too. */
  admitLoad(now: number, region: Region, readings: Map<number, number>): string | undefined {
    const { epochMs, cellCapacity } = this.#owner.tuning;
    const calls = 1 / readings.size;
    let total = 0;
    for (const [slot, count] of readings) {
      this.#signatures.add(now, slot, count, calls, calls * partingShare(readings.size));
      total += count;
    }
    this.#owner.placer.inflow.add(now, region, weights.call + weights.reading * total);
    const cost = (1000 * Math.max(total / cellCapacity, 1 / callsPerSecondMax)) / epochMs;
    const throttle = this.#throttle;
    return throttle && !throttle.admits(now, epochMs, [...readings.keys()], cost) ? throttle.why : undefined;
  }

  /** Starts whatever is called for, and returns when to be called again if no reading comes first. */
  tick(now: number): number {
    this.#signatures.saveIfWorthwhile(now);
    const action = this.#acting ? undefined : this.#choose(now);
    if (action) {
      this.#acting = true;
      this.#port.background(action.then(() => this.#rest()));
    }
    const { epochMs } = this.#owner.tuning;
    if (this.#acting || this.#giving.busy) return now + Math.max(epochMs, 1000);
    return this.#hasPeers ? Math.max(this.#lookAt, now + epochMs) : never;
  }

  get #hasPeers(): boolean {
    return leavesOf(this.#owner.directory.tree).some(({ id, deposed }) => id !== this.#id && !deposed);
  }

  #choose(now: number): Promise<unknown> | undefined {
    const [port, owner, id] = [this.#port, this.#owner, this.#id];
    const { tree } = owner.directory;
    if (!cellOf(tree, id)) return port.expire();
    if (this.#giving.busy) return this.#giving.finish();
    const due = now >= this.#lookAt;
    // A taker with no traffic would not otherwise hear how its handover ended.
    if (handoverOf(tree, id)) return due ? this.#awaitGiver() : undefined;
    if (!ownsAny(tree.owners, id)) {
      return owner.drained ? submitEdit(port, owner, { type: "retire", cell: id, time: now }) : undefined;
    }
    const load = this.#signatures.load(now);
    const series = leafLoad(load);
    owner.placer.reportLoad(() => meanLoad(series));
    const why = overloadIn(series);
    if (why) return this.#split(now, load, `Its ${why}`);
    this.#throttle = undefined;
    if (!due) return undefined;
    this.#postpone();
    const offer = this.#siting.followTraffic(now);
    if (offer) return this.#give(offer);
    const mayMerge = this.#hasPeers && isMergeCandidate(series) && isSmallEnoughToMerge(port.store.bytes);
    return mayMerge ? this.#merge(load) : undefined;
  }

  #split(now: number, load: ReturnType<LoadHistory["load"]>, reason: string): Promise<void> | undefined {
    const { tree } = this.#owner.directory;
    const members = this.#signatures.loadByMember(now);
    const plan =
      leavesOf(tree).length < limits.leavesMax
        ? planSplit(load, members, slotsOf(tree.owners, this.#id))
        : ({ possible: false, why: `the stream has its ${limits.leavesMax} leaves`, hotSlot: undefined } as const);
    if (plan.possible) {
      this.#throttle = undefined;
      return this.#give(this.#siting.split(plan.slots, members, reason));
    }
    const why = `The cell is offered ${inShares(meanLoad(leafLoad(load)))}, but ${plan.why}.`;
    this.#throttle = Object.assign(this.#throttle ?? new Throttle(now), { why, hotSlot: plan.hotSlot });
    // A source that cannot be split can still be followed.
    const offer = plan.hotSlot === undefined ? undefined : this.#siting.followTraffic(now);
    return offer && this.#give(offer);
  }

  /** The traffic of a region that has gone is no longer a reason to do anything. */
  async #give(offer: HandoverPlan): Promise<void> {
    if (offer.slots.length > 0) await this.#giving.start(offer);
    const kept = new Set(slotsOf(this.#owner.directory.tree.owners, this.#id).map(regionOf));
    for (const region of regions) if (!kept.has(region)) this.#owner.placer.inflow.forget(region);
  }

  async #merge(load: Load): Promise<void> {
    const series = leafLoad(load);
    const [port, owner, id] = [this.#port, this.#owner, this.#id];
    const { tree } = owner.directory;
    const hosts = new Set(tree.cells.map(({ host }) => host));
    const suitable = [...hosts].filter((host) => this.#siting.mayMergeInto(host, load));
    const free = leavesOf(tree).filter(
      (leaf) =>
        leaf.id !== id && suitable.includes(leaf.host) && !handoverOf(tree, leaf.id) && ownsAny(tree.owners, leaf.id),
    );
    const siblings = free.filter(({ parent }) => parent === cellOf(tree, id)!.parent);
    const choice = await chooseSibling(port, owner.directory, series, siblings.length > 0 ? siblings : free, leafLoad);
    const current = owner.directory.tree;
    // Slots that came while it was asking are not in `series`.
    if (current.owners !== tree.owners && slotsOf(current.owners, id).length !== slotsOf(tree.owners, id).length)
      return;
    if (choice && !handoverOf(current, id))
      await this.#give({
        taker: { type: "merge", into: choice.into },
        reason: choice.reason,
        slots: slotsOf(current.owners, id),
      });
    // An idle leaf gets no receipts, so its copy of the tree may be what is wrong.
    else if (meanLoad(series) === 0) await refreshDirectory(port, owner);
  }

  /** A giver that is lost would leave the handover listed, and this leaf locked, for as long as nobody misses it. */
  async #awaitGiver(): Promise<void> {
    const [port, owner] = [this.#port, this.#owner];
    await refreshDirectory(port, owner);
    const handover = handoverOf(owner.directory.tree, this.#id);
    if (handover?.id !== this.#awaited?.handover)
      this.#awaited = handover && { handover: handover.id, since: port.now() };
    else if (handover && port.now() > this.#awaited!.since + handoverMsMax) {
      const directory = await suspectCell(port, owner.directory, handover.from);
      if (directory) owner.adopt(directory);
      this.#awaited = undefined;
    }
  }

  #rest(): void {
    this.#acting = false;
    this.#postpone();
    this.#port.wakeBy(this.#port.now() + this.#owner.tuning.epochMs);
  }

  #postpone(): void {
    this.#lookAt = this.#port.now() + mergeCheckEpochs * this.#owner.tuning.epochMs * (0.5 + this.#port.random());
  }
}
