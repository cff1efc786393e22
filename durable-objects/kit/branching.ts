import { cluster } from "../../core/adaptation/csc.ts";
import { shouldSplit, windowEpochs } from "../../core/adaptation/pat.ts";
import type { Parcel } from "../../core/protocol/parcel.ts";
import { splitBranch } from "../../core/tree/changes.ts";
import { branchLoad, groupsPerSecondMax, type Load } from "../../core/tree/load.ts";
import { childrenOf } from "../../core/tree/tree.ts";
import type { Port } from "../port.ts";
import type { Records } from "./records.ts";
import { Signatures } from "./signatures.ts";
import { type DirectoryHolder, editTree } from "./tree-editor.ts";

/** The load of an inner cell or the root, and its decision to share its children with a new cell. */
export class Branching {
  readonly #port: Port;
  readonly #holder: DirectoryHolder;
  readonly #id: number;
  readonly #signatures: Signatures;
  #judgedAt = Number.NEGATIVE_INFINITY;
  #splitting = false;

  constructor(port: Port, records: Records, holder: DirectoryHolder, id: number) {
    this.#port = port;
    this.#holder = holder;
    this.#id = id;
    this.#signatures = new Signatures(records, () => ({
      epochMs: holder.tuning.epochMs,
      workPerSecond: groupsPerSecondMax,
    }));
  }

  get load(): Load {
    return this.#signatures.load(this.#port.now());
  }

  /** Load comes only with parcels, so this needs no alarm. */
  note(child: number, { panes }: Parcel): void {
    const now = this.#port.now();
    this.#signatures.add(
      now,
      child,
      panes.reduce((sum, { groups }) => sum + groups, 0),
      1,
    );
    if (this.#splitting || now < this.#judgedAt + this.#holder.tuning.epochMs) return;
    this.#judgedAt = now;
    this.#signatures.saveIfWorthwhile(now);
    const children = childrenOf(this.#holder.directory.tree, this.#id).map(({ id }) => id);
    const why = children.length >= 4 && shouldSplit(branchLoad(this.load));
    if (why) this.#port.background(this.#split(children, `Its ${why}`));
  }

  async #split(children: number[], reason: string): Promise<void> {
    const time = this.#port.now();
    const members = this.#signatures.members(time);
    const idle = new Float64Array(windowEpochs);
    const { second } = cluster(children.map((child) => branchLoad(members.get(child) ?? { work: idle, calls: idle })));
    const moved = second.map((index) => children[index]!);
    // A cell with one child would merge nothing.
    if (moved.length < 2 || children.length - moved.length < 2) return;
    this.#splitting = true;
    await editTree(this.#port, this.#holder, (tree) => splitBranch(tree, this.#id, moved, { time, reason }));
    const kept = new Set(childrenOf(this.#holder.directory.tree, this.#id).map(({ id }) => id));
    this.#signatures.rebuild(this.#port.now(), (child) => kept.has(child));
    this.#splitting = false;
  }
}
