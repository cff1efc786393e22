import { ok } from "node:assert";
import { Batch } from "../../core/batch/batch.ts";
import { append } from "../../core/lists.ts";
import type { IngestCall } from "../../core/protocol/messages/messages.ts";
import { idOf } from "../../core/protocol/names.ts";
import type { Result } from "../../core/protocol/schemas/replies.ts";
import { bucketOf, slotOf } from "../../core/tree/slots.ts";
import type { Message } from "../platform/message.ts";
import type { ScenarioContext } from "../scenario/context.ts";
import { FailoverWatch, type LeafFailover } from "./failover-watch.ts";
import { type Sent, timesOf } from "./sent.ts";

/** Covers the skew of two clocks, and the delay between a failover and the moment that it is seen. */
const marginMs = 30_000;

/** One delivery of a reading to a leaf. */
interface Arrival {
  leaf: number;
  slot: number;
  time: number;
}

/**
 * The exceptions stated in docs/guarantees.md and docs/failover.md, each allowed only for the readings that it
 * concerns. They are derived from what users sent, where the network delivered it, and the failovers that `/tree`
 * shows, never from what a leaf did with it.
 */
export class Exceptions {
  readonly #context: ScenarioContext;
  readonly #failovers: LeafFailover[];
  /** By the reading's id. */
  readonly #arrivals = new Map<number, Arrival[]>();

  /** The leaves that readings, or pieces of a handover, have been sent to. */
  readonly #leaves = new Set<number>();

  constructor(context: ScenarioContext) {
    this.#context = context;
    this.#failovers = new FailoverWatch(context.cluster).ofLeaves;
    context.cluster.observers.push((message) => this.#noteArrivals(message));
  }

  /**
   * How often a reading may be counted: once, plus once for each failover that it was sent both before and after, unless
   * it was then older than identities are kept for.
   */
  timesCounted(reading: Sent): number {
    if (this.#context.lateness.isUncountable(reading)) return 0;
    const arrivals = this.#arrivalsOf(reading);
    const straddled = this.#failoversOf(reading).filter(
      (failover) =>
        timesOf(reading).newest >= failover.time - this.#context.cluster.tunables.identityMs - marginMs &&
        arrivals.some(({ leaf, time }) => leaf !== failover.leaf && time >= failover.time),
    );
    return Math.min(new Set(arrivals.map(({ leaf }) => leaf)).size, 1 + straddled.length);
  }

  /**
   * How often a subscriber may receive a reading: as often as it may be counted, plus once for each arrival at which it
   * could have been late, since a leaf does not dedupe late readings. Attempts that were answered `taken` add nothing.
   * A reading that is sent again after a deletion is a new one.
   */
  timesReceived(reading: Sent): number {
    const mayBeLate = (time: number) => this.#context.lateness.mayBeLate(reading, time);
    const arrivals = this.#arrivalsOf(reading);
    const late = arrivals.filter(({ time }) => mayBeLate(time)).length;
    const taken = reading.attempts.filter(({ sentAt, answer }) => answer === "taken" && mayBeLate(sentAt)).length;
    const deleted = this.#context.deletions.timesDeleted(reading);
    return Math.min(arrivals.length, this.timesCounted(reading) + deleted + late - taken);
  }

  /**
   * The least and most that a reading adds to its source's count. A deposed leaf tries only once to hand over its source
   * records, so their counts can be lost. A deletion takes nothing off. A repeat that a leaf cannot recognise at once is
   * counted on arrival, and stays counted if its source moves before it is settled.
   */
  timesListed(reading: Sent, stored: number): [least: number, most: number] {
    const { deletions, cluster } = this.#context;
    const arrivals = this.#arrivalsOf(reading);
    const { oldest } = timesOf(reading);
    const mayBeUnsure = ({ time }: Arrival) =>
      oldest < time + marginMs - cluster.tunables.identityMs ||
      deletions.all.some(({ to, firstSentAt }) => oldest < to && firstSentAt < time);
    const deleted = Math.min(arrivals.length, deletions.timesDeleted(reading));
    const unsure = this.#leaves.size > 1 ? arrivals.filter(mayBeUnsure).length : 0;
    return [
      this.#failoversOf(reading).length > 0 ? 0 : stored,
      Math.min(arrivals.length, stored + deleted * this.timesCounted(reading) + unsure),
    ];
  }

  /** Subscribers to raw readings get a gap when a leaf fails over, and again when it is back. */
  rawGaps(by: number): number {
    return 2 * this.#failovers.filter(({ time }) => time <= by).length;
  }

  /** Checks that a window has the flag `failover` only if a leaf has failed over. */
  checkFlags(results: Result[]): void {
    const flagged = results.find(({ flags }) => flags.includes("failover"));
    ok(!flagged || this.#failovers.length > 0, `A needless flag failover: ${flagged?.query} at ${flagged?.start}.`);
  }

  /**
   * The failovers of leaves that may have known the reading: it reached the leaf, or a slot that the leaf later owned.
   */
  #failoversOf(reading: Sent): LeafFailover[] {
    return this.#failovers.filter((failover) =>
      this.#arrivalsOf(reading).some(
        ({ leaf, slot, time }) => leaf === failover.leaf || (time <= failover.time && failover.took(slot)),
      ),
    );
  }

  #arrivalsOf({ id }: Sent): Arrival[] {
    return this.#arrivals.get(id) ?? [];
  }

  #noteArrivals({ name, envelope: { method, request } }: Message): void {
    const ingest = request as IngestCall;
    if (method === "ingest" || method === "take") this.#leaves.add(idOf(name));
    if (method !== "ingest" || !ingest.batch) return;
    const batch = new Batch(ingest.batch);
    const column = batch.column("id");
    for (const [row, id] of column.kind === "numbers" ? column.numbers.entries() : []) {
      const slot = slotOf(ingest.region, bucketOf(batch.source(row)));
      append(this.#arrivals, id, { leaf: idOf(name), slot, time: this.#context.now });
    }
  }
}
