import type { CostSpace } from "../../core/cost-space/space.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { Item, ItemPick } from "../../core/protocol/messages/delivery.ts";
import { never } from "../../core/protocol/time.ts";
import { Consumers } from "../../runtime/outbox/consumers.ts";
import type { Port } from "../../runtime/port.ts";
import { multicast, multicastBudgetMs } from "./multicast.ts";

/** The numbered log that an origin delivers to its gateways. */
export interface LaneFeed {
  readonly origin: string;
  /** The topic on which a gap is reported when entries expire undelivered. */
  readonly topic: string;
  readonly last: number;
  readonly space: CostSpace;
  /** Whether items that are not in the log, such as open results, are waiting. Only the live lane gets them. */
  readonly hasUnlogged: boolean;
  /** The live lane sends nothing before this time. */
  readonly nextRoundAt?: number;
  watchers(): string[];
  /** Sends the entries after `after` that fit in a message. Returns the last sequence sent, and the gateways missed. */
  send(round: Round): Promise<{ through: number; missed: string[] }>;
  /** The last sequence after `after` that was made before `time`; `after` if there is none. */
  madeBefore(time: number, after: number): number;
  /** Called when the state has changed. The state must be stored no later than the log is trimmed. */
  lanesChanged?(): void;
}

export interface Round {
  after: number;
  gateways: string[];
  live: boolean;
  budgetMs: number;
}

/** Restoring an out-of-date copy only causes repeats, which gateways drop. */
export interface LanesState {
  /** The live lane's position: the gateways that are in no lagging lane need nothing up to this sequence. */
  through: number;
  lagging: Lane[];
}

interface Lane {
  gateways: string[];
  through: number;
  /** Entries up to `through` have expired, and the gateways have yet to be sent a gap for them. */
  gap: boolean;
}

export const newLanesState = (): LanesState => ({ through: 0, lagging: [] });

/**
 * Delivers a feed to each gateway in order and at least once, or else sends it a gap. A lane is a group of gateways at
 * one position. Most are in the live lane. Those that a round misses move to a lagging lane, so that they hold up no
 * others, and rejoin when they have caught up.
 */
export class Lanes extends Consumers<Lane | "live"> {
  readonly #feed: LaneFeed;
  readonly #state: LanesState;
  /** Lagging lanes that have stopped sending, and will rejoin before the next live round. */
  readonly #caughtUp = new Set<Lane>();

  constructor(port: Port, feed: LaneFeed, state: LanesState) {
    super(port);
    this.#feed = feed;
    this.#state = state;
    this.add("live", {
      get through() {
        return state.through;
      },
      dueAt: () => (this.#liveIsDue ? (feed.nextRoundAt ?? 0) : never),
      send: (hopMs) => this.#sendLive(hopMs),
    });
    for (const lane of state.lagging) this.#addConsumer(lane);
  }

  get idle(): boolean {
    return this.#state.lagging.length === 0 && !this.#liveIsDue;
  }

  /** As `start`, but the caller may wait for the sends to end. */
  run(): Promise<unknown> | undefined {
    const ready = this.pumps.filter((pump) => pump.ready);
    if (ready.length === 0) return undefined;
    const running = Promise.all(ready.map((pump) => pump.run()));
    this.port.background(running);
    return running;
  }

  /** Returns the gateways that were missed. */
  async sendGap(sequence: number, reason: string, gateways: string[], budgetMs: number): Promise<string[]> {
    const { origin, topic, space } = this.#feed;
    const wanted = new Map(gateways.map((gateway): [string, ItemPick[]] => [gateway, [[0]]]));
    const gap: Item = { type: "gap", origin, settled: 0, sequence, topic, reason };
    return (await multicast(this.port, space, [gap], wanted, budgetMs)).missed;
  }

  get #liveIsDue(): boolean {
    return this.#state.through < this.#feed.last || this.#feed.hasUnlogged || this.#caughtUp.size > 0;
  }

  async #sendLive(hopMs: number): Promise<boolean> {
    const state = this.#state;
    // Rewinding the live lane to merge them costs a few repeats. Waiting for equal positions might take for ever.
    for (const lane of this.#caughtUp) {
      state.through = Math.min(state.through, lane.through);
      this.#close(lane);
    }
    const after = state.through;
    const lagging = new Set(state.lagging.flatMap(({ gateways }) => gateways));
    const gateways = this.#feed.watchers().filter((gateway) => !lagging.has(gateway));
    const budgetMs = multicastBudgetMs(gateways.length, hopMs);
    const { through, missed } = await this.#feed.send({ after, gateways, live: true, budgetMs });
    const [reached, behind] = splitByMissed(gateways, missed);
    this.#open({ gateways: behind, through: after, gap: false });
    state.through = this.#expiredThrough(through);
    if (state.through > through) this.#open({ gateways: reached, through: state.through, gap: true });
    this.#feed.lanesChanged?.();
    this.run();
    return true;
  }

  async #sendLagging(lane: Lane, hopMs: number): Promise<boolean> {
    const watchers = new Set(this.#feed.watchers());
    const gateways = lane.gateways.filter((gateway) => watchers.has(gateway));
    const round = { after: lane.through, gateways, live: false, budgetMs: multicastBudgetMs(gateways.length, hopMs) };
    const [liveThrough, sendsGap] = [this.#state.through, lane.gap];
    const { through, missed } = await (sendsGap ? this.#giveUp(round) : this.#feed.send(round));
    const [reached, behind] = splitByMissed(gateways, missed);

    // Entries that expire while a gap is in flight are still sent. Otherwise one gap would follow another.
    const goesOnFrom = sendsGap ? through : this.#expiredThrough(through);
    const ahead = { gateways: reached, through: goesOnFrom, gap: goesOnFrom > through };
    this.#open(ahead);
    if (reached.length > 0 && !ahead.gap && through >= liveThrough) this.#caughtUp.add(ahead);

    lane.gateways = behind;
    if (behind.length === 0) this.#close(lane);
    else {
      const givenUp = this.#expiredThrough(lane.through);
      lane.gap ||= givenUp > lane.through;
      lane.through = givenUp;
    }
    this.#feed.lanesChanged?.();
    this.run();
    return behind.length === 0;
  }

  async #giveUp({ after, gateways, budgetMs }: Round) {
    const missed = await this.sendGap(after, "Messages could not be delivered in time.", gateways, budgetMs);
    return { through: after, missed };
  }

  #expiredThrough(after: number): number {
    return this.#feed.madeBefore(this.port.now() - limits.deliveryMsMax, after);
  }

  #open(lane: Lane): void {
    if (lane.gateways.length === 0) return;
    this.#state.lagging.push(lane);
    this.#addConsumer(lane);
  }

  #addConsumer(lane: Lane): void {
    this.add(lane, {
      get through() {
        return lane.through;
      },
      dueAt: () => (this.#caughtUp.has(lane) ? never : 0),
      send: (hopMs) => this.#sendLagging(lane, hopMs),
    });
  }

  #close(lane: Lane): void {
    this.#state.lagging.splice(this.#state.lagging.indexOf(lane), 1);
    this.remove(lane);
    this.#caughtUp.delete(lane);
  }
}

function splitByMissed(gateways: string[], missed: string[]): [reached: string[], behind: string[]] {
  const behind = new Set(missed);
  return [gateways.filter((gateway) => !behind.has(gateway)), gateways.filter((gateway) => behind.has(gateway))];
}
