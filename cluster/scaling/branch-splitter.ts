import { cluster } from "../../core/adaptation/clustering.ts";
import { type Flow, weights } from "../../core/adaptation/migration.ts";
import { meanLoad, shouldSplit, windowEpochs } from "../../core/adaptation/triggers.ts";
import { groupsIn, type Parcel } from "../../core/protocol/data/parcel.ts";
import { halfByHost, splitBranch } from "../../core/tree/changes.ts";
import { branchLoad, groupsPerSecondMax, type Load } from "../../core/tree/load.ts";
import { cellOf, childrenOf } from "../../core/tree/tree.ts";
import { OneAtATime } from "../../runtime/one-at-a-time.ts";
import type { Port } from "../../runtime/port.ts";
import type { Records } from "../../runtime/storage/records.ts";
import { type DirectoryHolder, editTree } from "../directory/editor.ts";
import { LoadHistory } from "./load-history.ts";

/** Tracks the load of an inner cell or the rendezvous, and moves half its children to a new cell if it is too high. */
export class BranchSplitter {
  readonly #port: Port;
  readonly #holder: DirectoryHolder;
  readonly #id: number;
  readonly #history: LoadHistory;
  #checkedAt = Number.NEGATIVE_INFINITY;
  readonly #splitting = new OneAtATime();

  constructor(port: Port, records: Records, holder: DirectoryHolder, id: number) {
    this.#port = port;
    this.#holder = holder;
    this.#id = id;
    this.#history = new LoadHistory(records, () => ({
      epochMs: holder.tuning.epochMs,
      workPerSecond: groupsPerSecondMax,
    }));
  }

  get load(): Load {
    return this.#history.load(this.#port.now());
  }

  /** Load comes only with parcels, so this needs no alarm. */
  recordParcel(child: number, parcel: Parcel): void {
    const now = this.#port.now();
    const { placer, directory } = this.#holder;
    this.#history.add(now, child, groupsIn(parcel), 1);
    const host = cellOf(directory.tree, child)?.host;
    if (host) placer.inflow.add(now, host, weights.call + weights.group * groupsIn(parcel));
    if (this.#splitting.busy || now < this.#checkedAt + this.#holder.tuning.epochMs) return;
    this.#checkedAt = now;
    this.#history.saveIfWorthwhile(now);
    placer.reportLoad(() => meanLoad(branchLoad(this.load)));
    const children = childrenOf(this.#holder.directory.tree, this.#id).map(({ id }) => id);
    const why = children.length >= 4 && shouldSplit(branchLoad(this.load));
    const moved = why && this.#childrenToMove(children);
    if (moved) this.#splitting.start(this.#port, () => this.#split(moved, `Its ${why}`));
  }

  /** The half that goes to the new cell. Undefined if either half would be too small. */
  #childrenToMove(children: number[]): number[] | undefined {
    const members = this.#history.loadByMember(this.#port.now());
    const idle = new Float64Array(windowEpochs);
    const loadOf = (child: number) => branchLoad(members.get(child) ?? { work: idle, calls: idle });
    const byLoad = cluster(children.map(loadOf)).second.map((index) => children[index]!);
    const byHost = halfByHost(childrenOf(this.#holder.directory.tree, this.#id));
    const meanOf = (some: number[]) => some.reduce((sum, child) => sum + meanLoad(loadOf(child)), 0);
    const relieves = Math.abs(meanOf(byHost) / meanOf(children) - 0.5) <= 0.25;
    const cheaper = this.#costOf(byHost, loadOf) < this.#costOf(byLoad, loadOf);
    const moved = relieves && cheaper ? byHost : byLoad;
    // A cell with one child would merge nothing.
    return moved.length < 2 || children.length - moved.length < 2 ? undefined : moved;
  }

  async #split(moved: number[], reason: string): Promise<void> {
    const time = this.#port.now();
    await editTree(this.#port, this.#holder, (tree) => splitBranch(tree, this.#id, moved, { time, reason }));
    const kept = new Set(childrenOf(this.#holder.directory.tree, this.#id).map(({ id }) => id));
    this.#history.rebuild(this.#port.now(), (child) => kept.has(child));
  }

  /** The cost of the children's links after a split, with each half's parent on its best host. */
  #costOf(moved: number[], loadOf: (child: number) => Float64Array): number {
    const { placer, directory } = this.#holder;
    const halves: [Flow[], Flow[]] = [[], []];
    for (const { id, host } of childrenOf(directory.tree, this.#id))
      halves[moved.includes(id) ? 1 : 0].push({ location: host, rates: loadOf(id) });
    return halves.reduce((cost, flows) => cost + meanLoad(placer.costAt(placer.bestHost(flows), flows)), 0);
  }
}
