import { ResultPublisher } from "../../../cluster/multicast/result-publisher.ts";
import type { Spans, TimeSpan } from "../../../core/archive/spans.ts";
import { CostSpace } from "../../../core/cost-space/space.ts";
import type { PublishedResult } from "../../../core/protocol/data/result.ts";
import { windowRowsOf } from "../../../core/protocol/data/window-rows.ts";
import type { Item } from "../../../core/protocol/messages/delivery.ts";
import type { OutputStatus, WindowRows } from "../../../core/protocol/messages/operators.ts";
import { Demand } from "../../../core/protocol/metadata/directory.ts";
import { incarnationOf } from "../../../core/protocol/names.ts";
import type { Host } from "../../../core/protocol/regions.ts";
import { earliestMs, never } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { History, type HistoryState, newHistoryState } from "../history/history.ts";
import { retentionOf } from "../history/retention.ts";
import { Readers } from "./readers.ts";
import { Watchers } from "./watchers.ts";

/** After this many chained calls, the next starts from an alarm, so that no chain reaches the platform's limit. */
export const hopsMax = 3;

export interface OutputState {
  /** Numbers what is queued for readers and gateways. */
  sequence: number;
  /** The status that readers are sent; null until it is known. */
  standing: OutputStatus | null;
  /** This and `retentionMs` are copied from the status, and are kept when new SQL resets the status. */
  era: number;
  retentionMs: number;
  /** The end of the newest window that has had a result with readings. */
  newestEnd: number;
  history: HistoryState;
  /** Identifies the last progress that was taken from a rendezvous. */
  recorded?: { version: number; sequence: number };
}

export const newOutputState = (): OutputState => ({
  sequence: 0,
  standing: null,
  era: 0,
  retentionMs: 0,
  newestEnd: earliestMs,
  history: newHistoryState(),
});

interface OutputListener {
  /** As in `OutputStatus`. */
  readonly stored: TimeSpan | null;
  noteTraffic(host: Host, characters: number): void;
  runDue(): void;
}

/** Passes an operator's results to its history, its readers and its gateways. */
export class Output {
  readonly history: History;
  readonly readers: Readers;
  readonly watchers: Watchers;
  /** How many chained calls led to the current event. */
  hops = 0;
  readonly #port: Port;
  readonly #state: OutputState;
  readonly #listener: OutputListener;
  readonly #publisher: ResultPublisher;
  readonly #topic: string;

  constructor(port: Port, records: Records, state: OutputState, listener: OutputListener) {
    this.#port = port;
    this.#state = state;
    this.#listener = listener;
    this.#topic = incarnationOf(port.name);
    this.history = new History(port, records, state.history);
    this.readers = new Readers(port, records, this);
    this.watchers = new Watchers(records);
    this.#publisher = new ResultPublisher(port, records, this);
  }

  get sequence(): number {
    return this.#state.sequence;
  }

  /** An operator's port holds each call back until what it tells of is stable. */
  get stable(): number {
    return this.sequence;
  }

  get status(): OutputStatus | null {
    return this.#state.standing;
  }

  get start() {
    const { newestEnd: since, era, sequence: from } = this.#state;
    return { since, era, from };
  }

  get retentionMs(): number {
    return this.#state.retentionMs;
  }

  get stored(): TimeSpan | null {
    return this.#listener.stored;
  }

  get watches() {
    return this.watchers.all;
  }

  get space(): CostSpace {
    return CostSpace.of(this.#port.geography.seed);
  }

  /** The highest demand of any gateway or reader; null if there are none. */
  get demand(): Demand | null {
    return this.watchers.watched(this.#topic) ? Demand.open : this.readers.demand;
  }

  /** Forgets the status, since new SQL may have other windows and another clock, unless readers rely on those. */
  resetForNewSql(): void {
    if (!this.readers.reliedOn) Object.assign(this.#state, { standing: null, newestEnd: earliestMs });
  }

  /** Starts a new era, in which time starts over, and tells the readers. */
  rewind(): void {
    const state = this.#state;
    if (!state.standing) return;
    const start = { since: earliestMs, through: earliestMs, final: earliestMs };
    state.standing = { ...state.standing, ...start, era: ++state.era };
    state.newestEnd = earliestMs;
    if (this.readers.demand !== null) this.readers.push(++state.sequence, { sheets: [], standing: state.standing });
  }

  /** Rewinds if any of these streams with a manual clock is not yet among the status's backtests. */
  rewindFor(backtests: string[]): void {
    if (backtests.some((stream) => !this.status?.backtests.includes(stream))) this.rewind();
  }

  /** Whether a rendezvous's progress is no older than the last, which it then becomes. */
  noteRecorded(version: number, sequence: number | undefined): boolean {
    const last = this.#state.recorded;
    if (last?.version === version && (sequence ?? -1) < last.sequence) return false;
    if (sequence !== undefined) this.#state.recorded = { version, sequence };
    return true;
  }

  addToHistory(results: PublishedResult[]): void {
    const stored = results.map(({ presence: _, ...result }) => result);
    this.history.add(stored, this.retentionMs);
  }

  /** Queues results that are in the history. One whose rows are in a file is only named, for the readers to recall. */
  sendResults(results: PublishedResult[], next: Omit<OutputStatus, "era">): void {
    const made = results.filter(({ unmade }) => !unmade);
    const changed = results.filter(({ unmade }) => unmade).map(({ start }) => ({ from: start, to: start + 1 }));
    this.sendToReaders(made, next, () => made.map(windowRowsOf), changed);
    this.history.noteProgress(this.status!, results);
  }

  /** Queues closed windows for the readers, followed by the status. `rowsOf` is called only if there are readers. */
  sendToReaders(
    closed: Pick<PublishedResult, "end" | "empty">[],
    next: Omit<OutputStatus, "era">,
    rowsOf: () => WindowRows[],
    changed: Spans = [],
  ): void {
    const state = this.#state;
    const last = state.standing ?? next;
    const [through, final] = [Math.max(last.through, next.through), Math.max(last.final, next.final)];
    const standing = { ...next, through, final, era: state.era };
    if (closed.length + changed.length === 0 && JSON.stringify(standing) === JSON.stringify(state.standing)) return;
    state.standing = standing;
    state.retentionMs = retentionOf(standing);
    for (const { end, empty } of closed) if (!empty) state.newestEnd = Math.max(state.newestEnd, end);
    if (this.readers.demand === null) return;
    const { version, pastThrough = earliestMs } = standing;
    const sheets = rowsOf().map((rows) =>
      rows.version === version && rows.end <= pastThrough ? { ...rows, past: true as const } : rows,
    );
    this.readers.push(++state.sequence, { sheets, ...(changed.length > 0 && { changed }), standing });
  }

  /** Only for results that this operator has made. The rendezvous sends its own results to gateways. */
  sendToGateways(result: PublishedResult): void {
    const topic = this.#topic;
    this.#publisher.withdraw(topic, result.start);
    if (!this.watchers.watched(topic)) return;
    if (result.revision === 0) this.#publisher.offer(topic, result);
    else this.#publisher.push(++this.#state.sequence, { type: "closed", topic, json: result.json });
  }

  sendGap(reason: string): void {
    const topic = this.#topic;
    if (this.watchers.watched(topic)) this.#publisher.push(++this.#state.sequence, { type: "gap", topic, reason });
  }

  /** Sends a change of an alert's state to gateways. */
  sendAlert(json: string): void {
    const topic = this.#topic;
    if (this.watchers.watched(topic)) this.#publisher.push(++this.#state.sequence, { type: "alert", topic, json });
  }

  subscriberCame(): Promise<void> {
    return this.#publisher.subscriberCame();
  }

  recordOutflow(to: Host, items: Item[]): void {
    for (const item of items) if ("json" in item) this.noteTraffic(to, item.json.length);
  }

  noteTraffic(host: Host, characters: number): void {
    this.#listener.noteTraffic(host, characters);
  }

  runDue(): void {
    this.#listener.runDue();
  }

  /** Frees what has expired, starts what is due, and returns when to look again. */
  pump(): number {
    const now = this.#port.now();
    const { lanes } = this.#publisher;
    const start = this.hops < hopsMax;
    const leasedUntil = this.watchers.expire(now);
    if (start) lanes.run();
    const expiresAt = this.history.expire(this.retentionMs);
    const publishAt = start || lanes.idle ? lanes.checkAt(never) : now;
    return Math.min(leasedUntil, expiresAt, publishAt, this.readers.pump({ start }));
  }
}
