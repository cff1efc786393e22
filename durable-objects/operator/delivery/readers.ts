import { askOperator } from "../../../cluster/operators/locator.ts";
import { storedDerivedPlan } from "../../../core/folds/query-set.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { FollowRequest, OutputStatus, WindowRows } from "../../../core/protocol/messages/operators.ts";
import { done, type Reply } from "../../../core/protocol/messages/reply.ts";
import { Demand } from "../../../core/protocol/metadata/directory.ts";
import { hostIn } from "../../../core/protocol/names.ts";
import type { Host } from "../../../core/protocol/regions.ts";
import { earliestMs, never } from "../../../core/protocol/time.ts";
import type { Tuple } from "../../../core/sql/plan/derived/plan.ts";
import { Outbox } from "../../../runtime/outbox/outbox.ts";
import type { Port } from "../../../runtime/port.ts";
import { Pump } from "../../../runtime/pump.ts";
import { under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { charactersIn } from "../derived/window-rows.ts";

const prefix = "reader/";
const placesKey = "places";

interface Reader extends Omit<FollowRequest, "birth" | "demand"> {
  demand: Demand;
  /** It holds only in its `era`. */
  since: number;
  era: number;
  /** The last entry that was logged before it came. */
  from: number;
  /** It has heard how the operator stands. */
  greeted: boolean;
}

interface Entry {
  sheets: WindowRows[];
  standing: OutputStatus;
}

interface Line {
  reader: Reader;
  /** The last entry that it has had. An older figure costs repeats, which it drops. */
  place: number;
  open: Map<number, WindowRows>;
  pump: Pump;
}

interface ReadersSource {
  readonly status: OutputStatus | null;
  readonly sequence: number;
  readonly hops: number;
  readonly era: number;
  /** The end of the newest window that has had a result with readings. */
  readonly newestEnd: number;
  noteTraffic(host: Host, characters: number): void;
  runDue(): void;
}

/** The operators that read this one. All read one log, each at its own pace, so one that is down holds up no other. */
export class Readers {
  readonly #port: Port;
  readonly #records: Records;
  readonly #owner: ReadersSource;
  readonly #log: Outbox<Entry>;
  readonly #lines = new Map<string, Line>();
  #last: number;
  #savedPlaces: string;

  constructor(port: Port, records: Records, owner: ReadersSource) {
    this.#port = port;
    this.#records = records;
    this.#owner = owner;
    this.#log = new Outbox(records, "operator", "all");
    this.#last = this.#log.last ?? 0;
    const places = records.get<Record<string, number>>(placesKey) ?? {};
    this.#savedPlaces = JSON.stringify(places);
    for (const key of records.keys(under(prefix))) {
      const reader = records.get<Reader>(key)!;
      this.#connect(reader, places[reader.edge] ?? reader.from);
    }
  }

  get names(): string[] {
    return [...this.#lines.values()].map(({ reader }) => reader.reader);
  }

  /** Null if there are none. */
  get demand(): Demand | null {
    const demands = [...this.#lines.values()].map(({ reader }) => reader.demand);
    return demands.length === 0 ? null : (Math.max(...demands) as Demand);
  }

  /** Whether any of them counts on its windows and its clock staying as they are. */
  get reliedOn(): boolean {
    return [...this.#lines.values()].some(({ reader }) => !reader.casual);
  }

  /** The first time that one of them still waits to hear of. */
  get awaited(): number {
    const through = this.#owner.status?.through ?? earliestMs;
    return Math.min(
      ...[...this.#lines.values()].map(({ reader: { awaits } }) => (awaits! > through ? awaits! : never)),
    );
  }

  follow({ birth: _, demand, ...following }: FollowRequest): Reply {
    const known = this.#lines.get(following.edge);
    if (known && known.reader.stamp >= following.stamp) return done;
    if (demand === null) this.#drop(following.edge);
    else if (known) this.#store(Object.assign(known.reader, following, { demand }));
    else {
      // Twice the queries that may read it, for their old versions and their joins.
      if (this.#lines.size >= 2 * limits.readersMax * limits.joinInputsMax)
        return { ok: false, code: "full", message: "One of its inputs has as many readers as it can serve." };
      const { newestEnd: since, sequence: from, era } = this.#owner;
      this.#store(this.#connect({ ...following, demand, since, era, from, greeted: false }, from));
    }
    return done;
  }

  push(sequence: number, entry: Entry): void {
    this.#log.push({ sequence, queuedAt: this.#port.now(), item: entry });
    this.#last = sequence;
    for (const { open } of this.#lines.values()) for (const { start } of entry.sheets) open.delete(start);
  }

  offer(sheet: WindowRows): void {
    for (const { reader, open } of this.#lines.values())
      if (reader.demand === Demand.open) open.set(sheet.start, sheet);
  }

  /** When something is next due; with `start`, after starting what is. */
  pump({ start }: { start: boolean }): number {
    const pumps = [...this.#lines.values()].map(({ pump }) => pump);
    for (const pump of pumps) if (start && pump.ready) this.#port.background(pump.run());
    return Math.min(...pumps.map((pump) => (pump.ready ? 0 : pump.checkAt(never))));
  }

  /** True once each has all that has been logged so far. */
  async flush(): Promise<boolean> {
    const last = this.#last;
    const flushed = [...this.#lines].map(([edge, line]) =>
      line.pump.runUntil(() => !this.#lines.has(edge) || (line.place >= last && !this.#owesGreeting(line))),
    );
    return (await Promise.all(flushed)).every(Boolean);
  }

  /** Gives up what has waited too long, and stores the places if one reader is keeping the log for long. */
  expire(): void {
    const keepMs = this.#owner.status?.keepMs ?? never;
    for (const { sequence, item } of this.#log.expire(this.#port.now() - keepMs)) {
      const { through: since, era } = item.standing;
      for (const { reader, place } of this.#lines.values())
        if (place < sequence) this.#store(Object.assign(reader, { since, era, greeted: false }));
    }
    const places = this.#log.empty
      ? {}
      : Object.fromEntries([...this.#lines].map(([edge, { place }]) => [edge, place]));
    if (JSON.stringify(places) === this.#savedPlaces) return;
    this.#savedPlaces = JSON.stringify(places);
    this.#records.put(placesKey, places);
  }

  #connect(reader: Reader, place: number): Reader {
    const owed = () => line.place < this.#last || line.open.size > 0 || this.#owesGreeting(line);
    const dueAt = () => (this.#lines.get(reader.edge) === line && owed() ? 0 : never);
    const pump = new Pump(this.#port, { dueAt, send: (deadlineMs) => this.#send(line, deadlineMs) });
    const line: Line = { reader, place, open: new Map(), pump };
    this.#lines.set(reader.edge, line);
    return reader;
  }

  #owesGreeting({ reader }: Line): boolean {
    return !reader.greeted && this.#owner.status !== null;
  }

  async #send(line: Line, deadlineMs: number): Promise<boolean> {
    const { reader, open } = line;
    const { edge, since } = reader;
    const owed = this.#log.peek(({ sheets }) => charactersIn(sheets), line.place, this.#last);
    const queued = owed.filter(({ item }) => item.standing.era === owed[0]!.item.standing.era);
    const through = queued.at(-1)?.sequence ?? this.#last;
    const standing = queued.at(-1)?.item.standing ?? this.#owner.status;
    if (!standing) {
      Object.assign(line, { place: through, open: new Map() });
      return true;
    }
    const all = queued.length > 0 ? queued.flatMap(({ item }) => item.sheets) : [...open.values()].slice(0, 2);
    if (queued.length === 0) for (const { start } of all) open.delete(start);
    const sheets = all.filter(({ empty }) => !empty || reader.demand >= Demand.empty).map(filterOf(reader));
    const feeding = {
      edge,
      from: this.#port.name,
      sheets,
      standing: standing.era === reader.era ? { ...standing, since: Math.max(standing.since, since) } : standing,
      hops: this.#owner.hops + 1,
    };
    const reply = await askOperator(this.#port, reader.reader, "feed", feeding, deadlineMs);
    if (!reply.ok && reply.code !== "gone") return false;
    if (!reply.ok || !reply.wanted) this.#drop(edge);
    else if (this.#lines.get(edge) === line) {
      line.place = through;
      if (!reader.greeted && reader.since === since) this.#store(Object.assign(reader, { greeted: true }));
      // An alert has nothing else to be near, so it goes wherever this does.
      if (!reader.casual) this.#owner.noteTraffic(hostIn(reader.reader)!, charactersIn(sheets));
      this.#trim();
    }
    this.#owner.runDue();
    return true;
  }

  #store(reader: Reader): void {
    this.#records.put(prefix + reader.edge, reader);
  }

  #drop(edge: string): void {
    if (!this.#lines.delete(edge)) return;
    this.#records.delete(prefix + edge);
    this.#trim();
  }

  #trim(): void {
    const through = Math.min(this.#last, ...[...this.#lines.values()].map(({ place }) => place));
    if ((this.#log.first ?? never) <= through) this.#log.dropThrough(through);
  }
}

function filterOf({ filter }: Reader): (sheet: WindowRows) => WindowRows {
  if (!filter) return (sheet) => sheet;
  const { passes } = storedDerivedPlan(filter).branches[filter.branch]!.terms[filter.term]!.filter!;
  return (sheet) => ({
    ...sheet,
    json: JSON.stringify((JSON.parse(sheet.json) as Tuple[]).filter(([row]) => passes(row!))),
  });
}
