import type { CostSpace } from "../../core/cost-space/space.ts";
import type { PublishedResult } from "../../core/protocol/data/result.ts";
import {
  type Item,
  type ItemPick,
  readingsTopic,
  resultsOrigin,
  resultsTopic,
} from "../../core/protocol/messages/delivery.ts";
import type { Watch } from "../../core/protocol/metadata/directory.ts";
import { hostIn, incarnationOf } from "../../core/protocol/names.ts";
import type { Host } from "../../core/protocol/regions.ts";
import { Outbox, takeUnlogged } from "../../runtime/outbox/outbox.ts";
import type { Port } from "../../runtime/port.ts";
import type { Records } from "../../runtime/storage/records.ts";
import { type LaneFeed, Lanes, type LanesState, newLanesState, type Round } from "./lanes.ts";
import { multicast } from "./multicast.ts";
import { Pacing } from "./pacing.ts";

const lanesKey = "lanes";

type QueuedResult = { topic: string } & ({ type: "closed" | "alert"; json: string } | { type: "gap"; reason: string });

interface ResultSource {
  readonly watches: readonly Watch[];
  readonly space: CostSpace;
  /** The sequence of the last closed result, watched or not. */
  readonly sequence: number;
  readonly stable: number;
  recordOutflow(to: Host, items: Item[]): void;
}

/** Multicasts results to the gateways that watch them: closed ones durably and in order, open ones at most once. */
export class ResultPublisher implements LaneFeed {
  readonly topic = resultsTopic;
  readonly lanes: Lanes;
  readonly origin: string;
  readonly #port: Port;
  readonly #records: Records;
  readonly #source: ResultSource;
  readonly #outbox: Outbox<QueuedResult>;
  readonly #state: LanesState;
  readonly #pacing = new Pacing();
  #savedLagging: string;
  /** The last sequence that was held back when a subscriber came. */
  #heldThrough = 0;
  /** Open results by topic and window start, so that a newer one replaces an older one. */
  readonly #open = new Map<string, { topic: string } & PublishedResult>();

  constructor(port: Port, records: Records, source: ResultSource) {
    this.#port = port;
    this.#records = records;
    this.#source = source;
    this.#state = records.get<LanesState>(lanesKey) ?? newLanesState();
    this.#savedLagging = JSON.stringify(this.#state.lagging);
    this.#outbox = new Outbox(port, records, "gateway", "all", this.#state.through);
    this.origin = resultsOrigin(incarnationOf(port.name));
    this.lanes = new Lanes(port, this, this.#state);
  }

  get space() {
    return this.#source.space;
  }

  /** An open result waits for the closed ones before it to be stable. */
  get hasUnlogged(): boolean {
    return this.#open.size > 0 && this.#source.stable === this.#source.sequence;
  }

  get last(): number {
    return Math.min(this.#outbox.last, this.#source.stable);
  }

  get nextRoundAt(): number {
    return this.#pacing.nextRoundAt(() => this.watchers());
  }

  /** Delivers the results that were held back, so that a subscriber who resumes has them before the latest one. */
  async subscriberCame(): Promise<void> {
    if (this.nextRoundAt > 0) {
      this.#heldThrough = this.last;
      this.#open.clear();
    }
    this.#pacing.subscriberCame();
    await this.lanes.flush("live", ({ through }) => through >= this.#heldThrough);
  }

  push(sequence: number, item: QueuedResult): void {
    this.#outbox.push(sequence, item);
  }

  offer(topic: string, result: PublishedResult): void {
    this.#open.set(`${topic}/${result.start}`, { topic, ...result });
  }

  /** Drops a window's unsent open result when the window closes, so that it cannot follow the closed result. */
  withdraw(topic: string, start: number): void {
    this.#open.delete(`${topic}/${start}`);
  }

  watchers(): string[] {
    const watches = this.#source.watches.filter(({ topic }) => topic !== readingsTopic);
    return [...new Set(watches.map(({ gateway }) => gateway))];
  }

  async send({ after, gateways, live, budgetMs }: Round) {
    const { origin } = this;
    const queued = this.#outbox.peek((item) => ("json" in item ? item.json.length : 0), after, this.last);
    const through = queued.at(-1)?.sequence ?? Math.max(after, this.last);
    const items: Item[] = queued.map(({ sequence, queuedAt, item }) => ({
      ...item,
      origin,
      settled: after,
      sequence,
      ...(item.type === "alert" && { madeAt: queuedAt }),
    }));
    if (live && through >= this.last && this.hasUnlogged) {
      for (const { topic, json, madeAt } of takeUnlogged(this.#open))
        items.push({ origin, settled: after, sequence: this.#source.sequence, type: "open", topic, json, madeAt });
    }

    const topics = new Map(gateways.map((gateway) => [gateway, new Set<string>()]));
    for (const { gateway, topic } of this.#source.watches) topics.get(gateway)?.add(topic);
    const wanted = new Map<string, ItemPick[]>();
    for (const [gateway, watched] of topics) {
      const picks = items.flatMap(({ topic }, index): ItemPick[] => (watched.has(topic) ? [[index]] : []));
      // A lagging gateway is called even with no items. If it rejoined while down, it would delay every live round.
      if (picks.length === 0 && live) continue;
      wanted.set(gateway, picks);
      const sent = picks.map(([index]) => items[index]!);
      this.#source.recordOutflow(hostIn(gateway)!, sent);
    }
    const endRound = this.#pacing.beginRound([...wanted.keys()]);
    const { missed, unattended = false } = await multicast(this.#port, this.space, items, wanted, budgetMs);
    if (wanted.size > 0) endRound(unattended, this.#port.now());
    return { through, missed };
  }

  madeBefore(time: number, after: number): number {
    let through = after;
    for (const { sequence, queuedAt } of after < this.last ? this.#outbox.after(after) : []) {
      if (queuedAt >= time || sequence > this.last) break;
      through = sequence;
    }
    return through;
  }

  /** A change of the live lane's position alone is not stored, since the outbox is trimmed to match. */
  lanesChanged(): void {
    const lagging = JSON.stringify(this.#state.lagging);
    if (lagging !== this.#savedLagging) this.#records.put(lanesKey, this.#state);
    this.#savedLagging = lagging;
    this.#outbox.dropThrough(this.lanes.through);
  }
}
