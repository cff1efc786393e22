import { editTree, refreshDirectory, submitEdit } from "../../cluster/directory/editor.ts";
import { DirectoryFollower } from "../../cluster/directory/follower.ts";
import { Placer } from "../../cluster/placement/placer.ts";
import { BranchSplitter } from "../../cluster/scaling/branch-splitter.ts";
import { historyEpochs, isMergeCandidate } from "../../core/adaptation/triggers.ts";
import type { CellStatus, Shipment } from "../../core/protocol/messages/messages.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { childrenMax, mergeBranch } from "../../core/tree/changes.ts";
import { branchLoad } from "../../core/tree/load.ts";
import { cellOf, childrenOf } from "../../core/tree/tree.ts";
import { OneAtATime } from "../../runtime/one-at-a-time.ts";
import type { Port } from "../../runtime/port.ts";
import type { Records } from "../../runtime/storage/records.ts";
import { StandbyManager } from "./failover/standby-manager.ts";
import { chooseSibling, mergeCheckEpochs } from "./scaling/choose-sibling.ts";
import { Relay } from "./shipping/relay.ts";

const bornKey = "born";
/** Two cells merge only if the merged cell would be well short of splitting again. */
const mergedChildrenMax = Math.floor(0.7 * childrenMax);

/** A cell above the leaves that merges its children's parcels. It stores no data, so it is replaceable at any time. */
export class InnerCell extends DirectoryFollower {
  readonly placer: Placer;
  readonly standbys: StandbyManager;
  readonly #relay: Relay;
  readonly #splitter: BranchSplitter;
  readonly #bornAt: number;
  #shippedAt = Number.NEGATIVE_INFINITY;
  #reviewAt = 0;
  readonly #reviewing = new OneAtATime();

  constructor(port: Port, records: Records, directory: Directory) {
    super(port, records, directory);
    this.placer = new Placer(port, this);
    this.#relay = new Relay(port, this);
    this.#splitter = new BranchSplitter(port, records, this, this.id);
    this.standbys = new StandbyManager(port, this, () => this.#splitter.load);
    this.#bornAt = records.ensure(bornKey, port.now());
  }

  get status(): CellStatus {
    return { load: this.#splitter.load, overload: null };
  }

  ship(shipment: Shipment) {
    this.#shippedAt = this.port.now();
    this.#splitter.recordParcel(shipment.from, shipment.parcel);
    return this.#relay.ship(shipment);
  }

  /** Always sets the next alarm. That ends with the traffic, since an idle tree drops its inner cells. */
  alarm(): void {
    const now = this.port.now();
    if (now >= this.#reviewAt) {
      this.#reviewAt = now + 2 * mergeCheckEpochs * this.tuning.epochMs;
      this.#reviewing.start(this.port, () => this.#review());
    }
    this.port.wakeBy(Math.min(this.#reviewAt, this.standbys.tick(now)));
  }

  async #review(): Promise<void> {
    const port = this.port;
    const { epochMs } = this.tuning;
    const idle = port.now() - Math.max(this.#shippedAt, this.#bornAt) > mergeCheckEpochs * epochMs;
    // New directories come with the receipts for parcels, so an idle cell has to fetch them.
    if (idle) await refreshDirectory(port, this);
    if (!cellOf(this.directory.tree, this.id)) return port.expire();
    const move = this.placer.proposeMove();
    if (move) await submitEdit(port, this, { type: "moveBranch", cell: this.id, time: port.now(), ...move });
    // A new cell's load looks too low until its history is full.
    else if (port.now() - this.#bornAt >= historyEpochs * epochMs) await this.#merge();
  }

  async #merge(): Promise<void> {
    const { tree } = this.directory;
    const { parent, level } = cellOf(tree, this.id)!;
    const own = branchLoad(this.#splitter.load);
    const room = mergedChildrenMax - childrenOf(tree, this.id).length;
    const candidates = childrenOf(tree, parent).filter(
      (sibling) => sibling.id !== this.id && sibling.level >= level && childrenOf(tree, sibling.id).length <= room,
    );
    const choice =
      isMergeCandidate(own) && (await chooseSibling(this.port, this.directory, own, candidates, branchLoad));
    if (!choice) return;
    const cause = { time: this.port.now(), reason: choice.reason };
    await editTree(this.port, this, (current) => mergeBranch(current, this.id, choice.into, cause));
  }
}
