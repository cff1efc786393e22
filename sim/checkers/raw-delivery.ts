import { Batch } from "../../core/batch/batch.ts";
import { append } from "../../core/lists.ts";
import type { IngestCall } from "../../core/protocol/messages/messages.ts";
import { idOf } from "../../core/protocol/names.ts";
import type { Message } from "../platform/message.ts";
import type { ScenarioContext } from "../scenario/context.ts";
import type { LeafFailover } from "./failover-watch.ts";
import type { Sent } from "./sent.ts";
import { regionsOf } from "./sent.ts";

/** One delivery of a reading to a leaf. */
interface Arrival {
  leaf: number;
  time: number;
}

/**
 * What docs/guarantees.md promises a subscriber to raw readings, who hears a reading before the stream can know whether
 * it is a repeat. It goes by what users sent, where the network delivered it, and the failovers that `/tree` shows.
 */
export class RawDelivery {
  readonly #context: ScenarioContext;
  readonly #failovers: LeafFailover[];
  /** By the reading's id. */
  readonly #arrivals = new Map<number, Arrival[]>();

  constructor(context: ScenarioContext, failovers: LeafFailover[]) {
    this.#context = context;
    this.#failovers = failovers;
    context.cluster.observers.push((message) => this.#noteArrivals(message));
  }

  /**
   * How often a subscriber may receive a reading: once from each region, and once more from each deposed leaf that it
   * reached. A leaf does not dedupe late readings, so add each arrival at which it could have been late and was not
   * answered `taken`. A reading that is sent again after a deletion is a new one.
   */
  timesReceived(reading: Sent): number {
    const { lateness, deletions } = this.#context;
    const mayBeLate = (time: number) => lateness.mayBeLate(reading, time);
    const arrivals = this.#arrivals.get(reading.id) ?? [];
    const deposed = this.#failovers.filter((failover) => arrivals.some(({ leaf }) => leaf === failover.leaf));
    const copies = lateness.isUncountable(reading)
      ? 0
      : regionsOf(reading) * (1 + deletions.timesDeleted(reading)) + deposed.length;
    const late = arrivals.filter(({ time }) => mayBeLate(time)).length;
    const taken = reading.attempts.filter(({ sentAt, answer }) => answer === "taken" && mayBeLate(sentAt)).length;
    return Math.min(arrivals.length, copies + late - taken);
  }

  /** Subscribers get a gap when a leaf fails over, and again when it is back. */
  gapsBy(moment: number): number {
    return 2 * this.#failovers.filter(({ time }) => time <= moment).length;
  }

  #noteArrivals({ name, envelope: { method, request } }: Message): void {
    const { batch } = request as IngestCall;
    if (method !== "ingest" || !batch) return;
    const column = new Batch(batch).column("id");
    for (const id of column.kind === "numbers" ? column.numbers : [])
      append(this.#arrivals, id, { leaf: idOf(name), time: this.#context.now });
  }
}
