import type { DirectoryHolder } from "../../../cluster/directory/editor.ts";
import {
  type Flow,
  farMs,
  isSignificant,
  significantRate,
  steadySaving,
  totalOf,
  weights,
} from "../../../core/adaptation/migration.ts";
import { mean } from "../../../core/adaptation/series.ts";
import { meanLoad, windowEpochs } from "../../../core/adaptation/triggers.ts";
import { getOrCreate } from "../../../core/lists.ts";
import type { Host } from "../../../core/protocol/regions.ts";
import { callsPerSecondMax, type Load } from "../../../core/tree/load.ts";
import { parentFor } from "../../../core/tree/placement.ts";
import { regionOf, slotsOf } from "../../../core/tree/slots.ts";
import type { HandoverPlan } from "../handover/sender.ts";
import { worthwhile } from "./choose-slots.ts";

/** A way to split a leaf by region: the traffic that would move to `host`, and the traffic that would stay. */
interface RegionSplit {
  host: Host;
  moved: Flow[];
  kept: Flow[];
}

/** Chooses the hosts for a leaf's splits, moves and merges, by where its traffic comes from. */
export class LeafPlacement {
  readonly #holder: DirectoryHolder;

  constructor(holder: DirectoryHolder) {
    this.#holder = holder;
  }

  /** Plans an overloaded leaf's split: by load, or by region if that costs less once the new leaf is placed. */
  split(byLoad: number[], loadBySlot: Map<number, Load>, reason: string): HandoverPlan {
    const { placer } = this.#holder;
    const leaving = new Set(byLoad);
    const moved = this.#flowsOf(loadBySlot, (slot) => leaving.has(slot));
    const kept = this.#flowsOf(loadBySlot, (slot) => !leaving.has(slot));
    const plain = { host: placer.bestHost(placer.withOnward(moved)), moved, kept };
    const rateOf = (flows: Flow[]) => meanLoad(totalOf(flows));
    const relieves = ({ moved, kept }: RegionSplit) =>
      Math.min(rateOf(moved), rateOf(kept)) >= worthwhile.ofLoad * (rateOf(moved) + rateOf(kept));
    const splits = this.#regionSplits(this.#flowsOf(loadBySlot, () => true)).filter(relieves);
    const best = splits.reduce(
      (cheapest, next) => (this.#costOf(next) < this.#costOf(cheapest) ? next : cheapest),
      plain,
    );
    return best === plain
      ? this.#plan("split", byLoad, plain.host, reason)
      : this.#byRegion(best, `${reason}, and its regions parted more cheaply than its sources`);
  }

  /** Plans to split off far regions that have significant traffic, or else to move the whole leaf, if either pays. */
  followTraffic(now: number): HandoverPlan | undefined {
    const { placer, directory } = this.#holder;
    for (const split of this.#regionSplits(placer.inflow.flows(now))) {
      const { host, moved, kept } = split;
      if (placer.space.roundTripMs(host, placer.host) < farMs || !isSignificant(moved) || !isSignificant(kept))
        continue;
      if (!steadySaving(placer.costAt(placer.host, moved), placer.costAt(host, placer.withOnward(moved)))) continue;
      const names = moved.map(({ location }) => location).join(" and ");
      return this.#byRegion(split, `It had steady traffic from ${names}, far from ${placer.host}`);
    }
    const move = placer.proposeMove();
    return move && this.#plan("migrate", slotsOf(directory.tree.owners, this.#holder.id), move.host, move.reason);
  }

  /** Whether `host` could serve this leaf's traffic without soon splitting it off again. */
  mayMergeInto(host: Host, { work, calls }: Load): boolean {
    const { placer } = this.#holder;
    if (placer.policy.avoid!(host)) return false;
    // Use the load history, which moves with the slots, since a new leaf has metered no traffic yet.
    const rates = work.map((share, epoch) => this.#rateOf(share, calls[epoch]!));
    const slight = Math.max(meanLoad(rates), mean(rates)) < significantRate / 3;
    return slight || placer.space.roundTripMs(host, placer.host) < farMs;
  }

  /** For each region's best host, a split that moves the regions nearer to it than to this leaf. Cheapest first. */
  #regionSplits(flows: Flow[]): RegionSplit[] {
    const { placer } = this.#holder;
    const { space } = placer;
    const hosts = new Set(flows.length > 1 ? flows.map((flow) => placer.bestHost(placer.withOnward([flow]))) : []);
    const splits = [...hosts].map((host) => {
      const nearer = ({ location }: Flow) =>
        space.roundTripMs(location, host) < space.roundTripMs(location, placer.host);
      return { host, moved: flows.filter(nearer), kept: flows.filter((flow) => !nearer(flow)) };
    });
    return splits
      .filter(({ moved }) => moved.length > 0)
      .sort((left, right) => this.#costOf(left) - this.#costOf(right));
  }

  #costOf({ host, moved, kept }: RegionSplit): number {
    const { placer } = this.#holder;
    const costAt = (at: Host, flows: Flow[]) => meanLoad(placer.costAt(at, placer.withOnward(flows)));
    return costAt(host, moved) + costAt(placer.host, kept);
  }

  #byRegion({ host, moved }: RegionSplit, reason: string): HandoverPlan {
    const owned = slotsOf(this.#holder.directory.tree.owners, this.#holder.id);
    const slots = owned.filter((slot) => moved.some(({ location }) => location === regionOf(slot)));
    return this.#plan("split", slots, host, reason);
  }

  #plan(type: "split" | "migrate", slots: number[], host: Host, reason: string): HandoverPlan {
    const { directory, placer } = this.#holder;
    const parent = parentFor(directory.tree, this.#holder.id, host, placer.space);
    return { slots, target: { type, host, parent }, reason };
  }

  #flowsOf(loadBySlot: Map<number, Load>, which: (slot: number) => boolean): Flow[] {
    const flows = new Map<string, Flow>();
    for (const [slot, { work, calls }] of loadBySlot) {
      if (!which(slot)) continue;
      const location = regionOf(slot);
      const { rates } = getOrCreate(flows, location, () => ({ location, rates: new Float64Array(windowEpochs) }));
      for (let epoch = 0; epoch < windowEpochs; epoch++) rates[epoch]! += this.#rateOf(work[epoch]!, calls[epoch]!);
    }
    return [...flows.values()];
  }

  #rateOf(work: number, calls: number): number {
    return work * weights.reading * this.#holder.tuning.cellCapacity + calls * weights.call * callsPerSecondMax;
  }
}
