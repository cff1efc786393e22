import type { DirectoryHolder } from "../../cluster/directory/editor.ts";
import { succeeds } from "../../cluster/errors.ts";
import { LoadHistory } from "../../cluster/scaling/load-history.ts";
import { changeMatching, stopRetiring } from "../../control/streams/matchers.ts";
import { historyEpochs, meanLoad, overloadIn, shouldMerge, windowEpochs } from "../../core/adaptation/triggers.ts";
import type { Batch } from "../../core/batch/batch.ts";
import { chooseCut } from "../../core/matching/partition/choose-cut.ts";
import { partsOf, siblingOf } from "../../core/matching/partition/kd-tree.ts";
import {
  matcherHostsOf,
  mergePartitions,
  partitionOf,
  replacePartition,
} from "../../core/matching/partition/partitions.ts";
import { limits, sizes } from "../../core/protocol/limits.ts";
import type { MatcherStatus } from "../../core/protocol/messages/messages.ts";
import { done } from "../../core/protocol/messages/reply.ts";
import type { Matching, Partition } from "../../core/protocol/metadata/directory.ts";
import { matcherName } from "../../core/protocol/names.ts";
import { never } from "../../core/protocol/time.ts";
import { leafLoad } from "../../core/tree/load.ts";
import { fanOut } from "../../runtime/calls.ts";
import { OneAtATime } from "../../runtime/one-at-a-time.ts";
import type { Port } from "../../runtime/port.ts";
import type { Records } from "../../runtime/storage/records.ts";
import { withPromptDeadline } from "../../runtime/time-budget.ts";
import type { FilterRegistry } from "./filter-registry.ts";

const createdAtKey = "born";
const sampledReadings = 2048;
const retryMs = 5000;
/** How often a matcher looks for a merge: every so many epochs at first, then less often as it ages. */
const mergeCheck = { epochs: 16, msMax: 300_000 } as const;
/** Two partitions merge only well below the number of filters at which one splits. */
const mergedFiltersMax = 0.7 * sizes.matcherFilters;

type Change = (matching: Matching) => Matching;

/**
 * Scales a matcher's partition, by the same load test as a cell uses. A partition with too many readings or filters is
 * cut in two if its filters allow, and otherwise gets one more matcher. The partition's first matcher undoes either
 * when the load falls.
 */
export class PartitionScaler {
  readonly #port: Port;
  readonly #holder: DirectoryHolder;
  readonly #filters: FilterRegistry;
  readonly #createdAt: number;
  readonly #loadHistory: LoadHistory;
  /** The newest first. */
  #samples: Batch[] = [];
  #checkAt = 0;
  readonly #acting = new OneAtATime<boolean>();

  constructor(port: Port, records: Records, holder: DirectoryHolder, filters: FilterRegistry) {
    this.#port = port;
    this.#holder = holder;
    this.#filters = filters;
    this.#createdAt = records.ensure(createdAtKey, port.now());
    this.#loadHistory = new LoadHistory(records, () => ({
      epochMs: holder.tuning.epochMs,
      workPerSecond: holder.tuning.cellCapacity,
    }));
  }

  get status(): MatcherStatus {
    const now = this.#port.now();
    const { work, calls } = this.#loadHistory.load(now);
    return { load: { work, calls }, filters: this.#filters.index.size, mature: now >= this.#matureAt };
  }

  /** Counts one call's readings. */
  record(batches: Batch[]): void {
    const readings = batches.reduce((sum, { count }) => sum + count, 0);
    this.#loadHistory.add(this.#port.now(), 0, readings, 1);
    let kept = 0;
    this.#samples = [...batches.toReversed(), ...this.#samples].filter(({ count }) => {
      kept += count;
      return kept - count < sampledReadings;
    });
    this.scaleUpIfNeeded();
  }

  /** Called on each request. Load comes only with requests, so scaling up needs no alarm. */
  scaleUpIfNeeded(): void {
    const now = this.#port.now();
    if (this.#acting.busy || now < this.#checkAt) return;
    const { epochMs } = this.#holder.tuning;
    this.#loadHistory.saveIfWorthwhile(now);
    const { load, filters } = this.status;
    // Ignore a new matcher's first burst, which is what its leaves held back while it was being made.
    const settledIn = now >= this.#createdAt + windowEpochs * epochMs;
    const busy = settledIn && overloadIn(leafLoad(load)) !== undefined;
    const crowded = filters > sizes.matcherFilters;
    this.#checkAt = now + (busy || crowded ? windowEpochs : 1) * epochMs;
    const change = (busy && this.#relieve(load)) || (crowded && this.#cut("filters")) || (settledIn && this.#move());
    this.#holder.placer.reportLoad(() => meanLoad(leafLoad(load)));
    if (change) this.#act(() => this.#apply(change));
  }

  /** Starts retiring or scaling down if either is due, and returns when to be called again. */
  tick(): number {
    const now = this.#port.now();
    const partition = this.#partition;
    if (!partition) {
      this.#act(() => this.#retire());
      return now + retryMs;
    }
    const lone =
      copiesOnOneHost(partition).length === 0 && !siblingOf(this.#holder.directory.matching.space!, partition);
    if (lone || partition[0]!.id !== this.#holder.id) return never;
    if (now < this.#matureAt) return this.#matureAt;
    this.#act(() => this.#shrink(partition));
    const pauseMs = Math.max(mergeCheck.epochs * this.#holder.tuning.epochMs, (now - this.#createdAt) / 4);
    return now + Math.min(mergeCheck.msMax, pauseMs);
  }

  get #partition(): Partition | undefined {
    return partitionOf(this.#holder.directory.matching.space, this.#holder.id);
  }

  get #matureAt(): number {
    return this.#createdAt + historyEpochs * this.#holder.tuning.epochMs;
  }

  /** Every leaf calls every partition, so a cut thins out readings but not calls. */
  #relieve({ work, calls }: MatcherStatus["load"]): Change | undefined {
    const cut = meanLoad(work) > meanLoad(calls) ? this.#cut("readings") : undefined;
    const hosts = [...matcherHostsOf(this.#partition!), this.#holder.placer.host];
    if (cut || this.#partition!.length >= limits.matchersPerPartitionMax) return cut;
    return (matching) => replacePartition(matching, this.#holder.id, hosts);
  }

  /** Moves this matcher towards its leaves, unless the partition has one on that host already. */
  #move(): Change | undefined {
    const partition = this.#partition!;
    const move = this.#holder.placer.proposeMove();
    if (!move || matcherHostsOf(partition).includes(move.host)) return undefined;
    const hosts = partition.map(({ id, host }) => (id === this.#holder.id ? move.host : host));
    return (matching) => replacePartition(matching, this.#holder.id, hosts);
  }

  #cut(relieve: "readings" | "filters"): Change | undefined {
    const { directory } = this.#holder;
    const space = directory.matching.space!;
    const cut = chooseCut(space, this.#partition!, this.#filters.distinctFilters, this.#samples, relieve);
    const hosts = matcherHostsOf(this.#partition!);
    const roomy = (current: Matching) => current.space !== null && partsOf(current.space).length < limits.partitionsMax;
    if (!cut || !roomy(directory.matching)) return undefined;
    return (matching) => (roomy(matching) ? replacePartition(matching, this.#holder.id, hosts, cut) : matching);
  }

  async #shrink(partition: Partition): Promise<void> {
    const { directory } = this.#holder;
    const copies = copiesOnOneHost(partition);
    const sibling = copies.length === 0 ? siblingOf(directory.matching.space!, partition) : undefined;
    const replies = await fanOut(sibling ? [...partition, ...sibling] : copies, async (matcher) =>
      matcher.id === this.#holder.id
        ? { ...done, ...this.status }
        : withPromptDeadline(this.#port).call("matcher", matcherName(directory.incarnation, matcher), "status", {}),
    );
    // A matcher is not told of changes to other partitions, so `gone` means that its directory is stale: refresh it.
    if (replies.some((reply) => !reply.ok && reply.code === "gone")) return this.#apply((matching) => matching);
    const statuses = replies.filter((reply) => reply.ok);
    if (statuses.length < replies.length) return;
    const total = statuses
      .map(({ load }) => leafLoad(load))
      .reduce((sum, next) => sum.map((share, at) => share + next[at]!));

    if (sibling) {
      const other = statuses[partition.length]!;
      if (!other.mature || this.status.filters + other.filters > mergedFiltersMax || !shouldMerge(total)) return;
      const hosts = matcherHostsOf(partition);
      return this.#apply((matching) => mergePartitions(matching, this.#holder.id, sibling[0]!.id, hosts));
    }
    for (let fewer = 1; fewer < copies.length; fewer++) {
      if (!shouldMerge(total.map((share) => share / fewer))) continue;
      const hosts = matcherHostsOf(partition.filter((matcher) => !copies.slice(fewer).includes(matcher)));
      return this.#apply((matching) => replacePartition(matching, this.#holder.id, hosts));
    }
  }

  /** This matcher keeps working while the new ones collect their filters. It stops when it adopts the new directory. */
  async #apply(change: Change): Promise<void> {
    const { incarnation } = this.#holder.directory;
    let firstNew = never;
    const directory = await changeMatching(this.#port, incarnation, (matching) => {
      const changed = change(matching);
      if (changed !== matching) firstNew = matching.nextId;
      return changed;
    });
    if (!directory) return this.#port.expire();
    const { space } = directory.matching;
    const made = (space ? partsOf(space).flat() : []).filter(({ id }) => id >= firstNew);
    await fanOut(made, (matcher) => this.#port.call("matcher", matcherName(incarnation, matcher), "warm", {}));
    this.#holder.adopt(directory);
  }

  async #retire(): Promise<void> {
    // A matcher that cannot be reached stays on the retiring list, and the gateways erase it later.
    await stopRetiring(this.#port, this.#holder.directory, this.#holder.id);
    await this.#port.expire();
  }

  #act(action: () => Promise<void>): void {
    this.#acting.start(this.#port, () => succeeds(action));
  }
}

/** The matchers of the first host that has several. */
function copiesOnOneHost(partition: Partition): Partition {
  const onHost = partition.map(({ host }) => partition.filter((matcher) => matcher.host === host));
  return onHost.find(({ length }) => length > 1) ?? [];
}
