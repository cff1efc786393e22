import { askOperator } from "../../../cluster/operators/locator.ts";
import type { Spans, TimeSpan } from "../../../core/archive/spans.ts";
import { storedDerivedPlan } from "../../../core/folds/query-set.ts";
import { charactersIn } from "../../../core/protocol/data/result.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { FollowRequest, OutputStatus, WindowRows } from "../../../core/protocol/messages/operators.ts";
import { done, type Reply } from "../../../core/protocol/messages/reply.ts";
import { Demand } from "../../../core/protocol/metadata/directory.ts";
import { hostIn } from "../../../core/protocol/names.ts";
import type { Host } from "../../../core/protocol/regions.ts";
import { earliestMs, never } from "../../../core/protocol/time.ts";
import type { Tuple } from "../../../core/sql/plan/derived/plan.ts";
import { type Consumer, Consumers } from "../../../runtime/outbox/consumers.ts";
import { Outbox } from "../../../runtime/outbox/outbox.ts";
import type { Port } from "../../../runtime/port.ts";
import { under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { merge } from "../derived/unread.ts";
import { waitingMsMax, waitingMsOf } from "../history/retention.ts";

const prefix = "reader/";
const positionsKey = "places";

interface Reader extends Omit<FollowRequest, "birth" | "demand"> {
  demand: Demand;
  /** The reader may have missed windows that end by this time. It applies only in `era`. */
  since: number;
  era: number;
  /** The last sequence before the reader subscribed. */
  from: number;
  /** The starts of the windows that were dropped from the outbox before the reader got them. */
  changed?: Spans | undefined;
  /** The reader has been sent the operator's status, with the current `since` and `changed`. */
  greeted: boolean;
}

/** What is queued and sent: the rows of closed windows (`sheets`), and the operator's status after them (`standing`). */
interface Entry {
  sheets: WindowRows[];
  /** As in `FeedRequest`. */
  changed?: Spans;
  standing: OutputStatus;
}

interface Connection extends Consumer {
  reader: Reader;
  /** The last sequence that the reader has received. A stale value only causes repeats, which the reader drops. */
  through: number;
  open: Map<number, WindowRows>;
}

interface ReadersSource {
  readonly status: OutputStatus | null;
  readonly sequence: number;
  readonly stored: TimeSpan | null;
  readonly hops: number;
  /** Where a new reader starts. */
  readonly start: Pick<Reader, "since" | "era" | "from">;
  noteTraffic(host: Host, characters: number): void;
  runDue(): void;
}

/** Sends an operator's windows to the operators that read it. They share one outbox, and each has its own position. */
export class Readers {
  readonly #port: Port;
  readonly #records: Records;
  readonly #source: ReadersSource;
  readonly #outbox: Outbox<Entry>;
  readonly #connections: Consumers<string, Connection>;
  #savedPositions: string;

  constructor(port: Port, records: Records, source: ReadersSource) {
    this.#port = port;
    this.#records = records;
    this.#source = source;
    this.#outbox = new Outbox(port, records, "operator", "all");
    this.#connections = new Consumers(port);
    const positions = records.get<Record<string, number>>(positionsKey) ?? {};
    this.#savedPositions = JSON.stringify(positions);
    for (const key of records.keys(under(prefix))) {
      const reader = records.get<Reader>(key)!;
      this.#connect(reader, positions[reader.edge] ?? reader.from);
    }
  }

  get names(): string[] {
    return this.#connections.all.map(({ reader }) => reader.reader);
  }

  /** The highest demand of any reader; null if there are none. */
  get demand(): Demand | null {
    const demands = this.#connections.all.map(({ reader }) => reader.demand);
    return demands.length === 0 ? null : (Math.max(...demands) as Demand);
  }

  get wantsPresence(): boolean {
    return this.#connections.all.some(({ reader }) => reader.presence);
  }

  /** Whether any reader relies on this operator's windows and clock staying as they are. */
  get reliedOn(): boolean {
    return this.#connections.all.some(({ reader }) => !reader.casual);
  }

  /** The earliest time that a reader is waiting for this operator's progress to reach. */
  get awaited(): number {
    const through = this.#source.status?.through ?? earliestMs;
    return Math.min(...this.#connections.all.map(({ reader: { awaits } }) => (awaits! > through ? awaits! : never)));
  }

  follow({ birth: _, demand, presence, ...request }: FollowRequest): Reply {
    const known = this.#connections.get(request.edge);
    if (known && known.reader.stamp >= request.stamp) return done;
    if (demand === null) this.#drop(request.edge);
    else if (known) this.#store(Object.assign(known.reader, request, { demand, presence }));
    else {
      // The limit is doubled because a reading query's old version, or its joins, may still be subscribed.
      if (this.#connections.all.length >= 2 * limits.readersMax * limits.joinInputsMax)
        return { ok: false, code: "full", message: "One of its inputs has as many readers as it can serve." };
      const { since, era, from } = this.#source.start;
      this.#store(this.#connect({ ...request, demand, presence, since, era, from, greeted: false }, from));
    }
    return done;
  }

  push(sequence: number, entry: Entry): void {
    this.#outbox.push(sequence, entry);
    for (const { open } of this.#connections.all) for (const { start } of entry.sheets) open.delete(start);
  }

  offer(window: WindowRows): void {
    for (const { reader, open } of this.#connections.all)
      if (reader.demand === Demand.open) open.set(window.start, window);
  }

  /** Starts the sends that are due, if `start` is set. Returns when to look again. */
  pump({ start }: { start: boolean }): number {
    if (start) this.#connections.start();
    return this.#connections.pumps.some((pump) => pump.ready) ? 0 : this.#connections.checkAt(never);
  }

  /** Sends every reader all that has been queued so far, and waits for that. False if a send failed. */
  async flush(): Promise<boolean> {
    const last = this.#outbox.last;
    const caughtUp = (connection: Connection) => connection.through >= last && !this.#needsStatus(connection);
    const flushed = Array.from(this.#connections.keys, (edge) => this.#connections.flush(edge, caughtUp));
    return (await Promise.all(flushed)).every(Boolean);
  }

  /**
   * Drops entries that have waited too long. A query that has not had them is told to recall their windows, and an
   * alert that it missed some. Stores the readers' positions if entries are still waiting.
   */
  expire(): void {
    const keepMs = waitingMsOf(this.#source.status?.keepMs ?? waitingMsMax, this.#records.storedBytes);
    this.#outbox.expire(this.#port.now() - keepMs, ({ sequence, item }) => {
      const { through: since, era } = item.standing;
      const starts = item.sheets.map(({ start, end }) => ({ from: start, to: end }));
      for (const { reader, through } of this.#connections.all) {
        if (through >= sequence) continue;
        const changed = merge(reader.changed ?? [], [...starts, ...(item.changed ?? [])]);
        this.#store(Object.assign(reader, reader.casual ? { since, era } : { changed }, { greeted: false }));
      }
    });
    const stored = this.#outbox.empty ? [] : this.#connections.all;
    const positions = Object.fromEntries(stored.map(({ reader, through }) => [reader.edge, through]));
    if (JSON.stringify(positions) === this.#savedPositions) return;
    this.#savedPositions = JSON.stringify(positions);
    this.#records.put(positionsKey, positions);
  }

  #connect(reader: Reader, through: number): Reader {
    const connection: Connection = this.#connections.add(reader.edge, {
      reader,
      through,
      open: new Map(),
      dueAt: () =>
        connection.through < this.#outbox.last || connection.open.size > 0 || this.#needsStatus(connection) ? 0 : never,
      send: (deadlineMs) => this.#send(connection, deadlineMs),
    });
    return reader;
  }

  #needsStatus({ reader }: Connection): boolean {
    return !reader.greeted && this.#source.status !== null;
  }

  async #send(connection: Connection, deadlineMs: number): Promise<boolean> {
    const { reader, open } = connection;
    const { edge, since, changed: dropped } = reader;
    const pending = this.#outbox.peek(({ sheets }) => charactersIn(sheets), connection.through, this.#outbox.last);
    const queued = pending.filter(({ item }) => item.standing.era === pending[0]!.item.standing.era);
    const through = queued.at(-1)?.sequence ?? this.#outbox.last;
    const status = queued.at(-1)?.item.standing ?? this.#source.status;
    if (!status) {
      Object.assign(connection, { through, open: new Map() });
      return true;
    }
    const all = queued.length > 0 ? queued.flatMap(({ item }) => item.sheets) : [...open.values()].slice(0, 2);
    if (queued.length === 0) for (const { start } of all) open.delete(start);
    const wanted = all.filter(({ empty, emptied }) => !empty || emptied || reader.demand >= Demand.empty);
    const sheets = wanted
      .map(filterOf(reader))
      .map((rows) => (reader.presence ? rows : { ...rows, presence: undefined }));
    const changed = merge(
      dropped ?? [],
      queued.flatMap(({ item }) => item.changed ?? []),
    );
    const standing = { ...status, stored: this.#source.stored };
    const request = {
      edge,
      from: this.#port.name,
      sheets,
      ...(changed.length > 0 && { changed }),
      sequence: queued.at(-1)?.sequence ?? this.#source.sequence,
      standing: standing.era === reader.era ? { ...standing, since: Math.max(standing.since, since) } : standing,
      hops: this.#source.hops + 1,
    };
    const reply = await askOperator(this.#port, reader.reader, "feed", request, { deadlineMs });
    if (!reply.ok && reply.code !== "gone") return false;
    if (!reply.ok || !reply.wanted) this.#drop(edge);
    else if (this.#connections.get(edge) === connection) {
      connection.through = through;
      if (!reader.greeted && reader.since === since && reader.changed === dropped)
        this.#store(Object.assign(reader, { greeted: true, changed: undefined }));
      // An alert follows this operator when it moves, so traffic to an alert does not count for placement.
      if (!reader.casual) this.#source.noteTraffic(hostIn(reader.reader)!, charactersIn(sheets));
      this.#trim();
    }
    this.#source.runDue();
    return true;
  }

  #store(reader: Reader): void {
    this.#records.put(prefix + reader.edge, reader);
  }

  #drop(edge: string): void {
    if (!this.#connections.remove(edge)) return;
    this.#records.delete(prefix + edge);
    this.#trim();
  }

  #trim(): void {
    this.#outbox.dropThrough(Math.min(this.#outbox.last, this.#connections.through));
  }
}

/** Applies the filter that a reader has asked for. */
export function filterOf({ filter }: Pick<FollowRequest, "filter">): (window: WindowRows) => WindowRows {
  if (!filter) return (window) => window;
  const { passes } = storedDerivedPlan(filter).branches[filter.branch]!.terms[filter.term]!.filter!;
  return (window) => ({
    ...window,
    json: JSON.stringify((JSON.parse(window.json) as Tuple[]).filter(([row]) => passes(row!))),
  });
}
