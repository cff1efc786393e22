import type { AttributeReader } from "../../../cluster/attributes/reader.ts";
import type { DirectoryHolder } from "../../../cluster/directory/editor.ts";
import { ignoreFailure } from "../../../cluster/errors.ts";
import { type LaneFeed, Lanes, type LanesState, type Round } from "../../../cluster/multicast/lanes.ts";
import { acceptedRows, wholeBatch } from "../../../core/archive/rows.ts";
import { allRows, batchOf, narrowItem } from "../../../core/multicast/shares.ts";
import { sizes } from "../../../core/protocol/limits.ts";
import {
  type Audience,
  type MatchRequest,
  type ReadingsItem,
  readingsTopic,
} from "../../../core/protocol/messages/delivery.ts";
import { Verdict } from "../../../core/protocol/messages/messages.ts";
import { watchersOf } from "../../../core/protocol/metadata/directory.ts";
import type { Port } from "../../../runtime/port.ts";
import { leafAttributes } from "../attributes.ts";
import type { Log, LogEntry } from "../log/log.ts";
import { MatcherClient } from "./matcher-client.ts";

const entriesPerRoundMax = 1000;

/** Sends a leaf's log to the subscribers to raw readings, through a matcher for each partition. */
export class Forwarder implements LaneFeed {
  readonly origin: string;
  readonly topic = readingsTopic;
  readonly hasUnlogged = false;
  readonly lanes: Lanes;
  readonly #port: Port;
  readonly #log: Log;
  readonly #holder: DirectoryHolder;
  readonly #state: LanesState;
  readonly #matchers: MatcherClient;
  /** The newest entries, until the live lane sends them. This saves reading them back from the log. */
  #fresh: LogEntry[] = [];
  #freshBytes = 0;

  /** The leaf saves `state` at most once an epoch. */
  constructor(port: Port, log: Log, holder: DirectoryHolder, state: LanesState) {
    this.origin = port.name;
    this.#port = port;
    this.#log = log;
    this.#holder = holder;
    this.#state = state;
    this.#matchers = new MatcherClient(port, holder);
    this.lanes = new Lanes(port, this, state);
  }

  get last(): number {
    return this.#log.last;
  }

  get space() {
    return this.#holder.placer.space;
  }

  get watched(): boolean {
    return this.#holder.directory.matching.space !== null;
  }

  watchers(): string[] {
    return watchersOf(this.#holder.directory, readingsTopic);
  }

  /** Must be called with each new log entry. */
  note(entry: LogEntry): void {
    if (!entry.watched && this.#state.through === entry.after) this.#state.through = entry.through;
    else {
      this.#fresh.push(entry);
      this.#freshBytes += entry.batch?.bytes.length ?? 0;
      if (this.#freshBytes > sizes.messageBytes || this.#fresh.length > entriesPerRoundMax) this.#forgetFresh();
    }
  }

  async send({ after, gateways, live, budgetMs }: Round) {
    const [first] = gateways.length > 0 ? this.#entries(after) : [];
    if (first?.gap)
      return { through: first.through, missed: await this.lanes.sendGap(first.through, first.gap, gateways, budgetMs) };
    const { items, through } = first ? this.#collect(after) : { items: [], through: this.last };
    if (live) this.#forgetFresh();
    const match = { items, audience: this.#audienceOf(gateways), again: !live, budgetMs };
    const attributes = leafAttributes(this.#port, this.#holder, this.#holder.directory.attributes);
    const missed = await (attributes
      ? this.#askJoined(match, attributes).catch(ignoreFailure)
      : this.#matchers.ask(match));
    return { through, missed: missed ?? gateways };
  }

  /** Attributes can make readings many times larger, so they may take several messages. */
  async #askJoined(match: MatchRequest, attributes: AttributeReader): Promise<string[] | undefined> {
    const parts = match.items.map((item) => wholeBatch(batchOf(item)));
    await attributes.loadFor(parts);
    let [items, bytes] = [[] as ReadingsItem[], 0];
    const missed = new Set<string>();
    const flush = async () => {
      // A gateway that has missed some readings gets no later ones, which would then come out of order.
      const { audience } = match;
      const left =
        "only" in audience
          ? { only: audience.only.filter((gateway) => !missed.has(gateway)) }
          : { except: [...audience.except, ...missed] };
      const reply = await this.#matchers.ask({ ...match, items, audience: left });
      [items, bytes] = [[], 0];
      for (const gateway of reply ?? []) missed.add(gateway);
      return reply !== undefined;
    };
    for (const [index, item] of match.items.entries()) {
      for await (const copy of attributes.copy(parts[index]!)) {
        items.push({ ...item, batch: copy.bytes, rows: copy.rows.map((row) => item.rows[row]!) });
        bytes += copy.bytes.length;
        if (bytes >= sizes.messageBytes && !(await flush())) return undefined;
      }
    }
    return (await flush()) ? [...missed] : undefined;
  }

  madeBefore(time: number, after: number): number {
    let through = after;
    for (const entry of this.#entries(after)) {
      if (entry.acceptedAt >= time) break;
      if (entry.watched) through = entry.through;
    }
    return through;
  }

  #collect(after: number): { items: ReadingsItem[]; through: number } {
    const items: ReadingsItem[] = [];
    let bytes = 0;
    for (const entry of this.#entries(after)) {
      if (entry.gap) return { items, through: entry.after };
      const rows = acceptedRows(entry.verdicts, { late: true });
      if (!entry.watched || !entry.batch || rows.length === 0) continue;
      const heading = { origin: this.origin, settled: after, sequence: entry.through, topic: readingsTopic };
      const whole = { batch: entry.batch.bytes, rows: allRows(entry.batch.count), madeAt: entry.acceptedAt };
      const late = [...rows.filter((row) => entry.verdicts[row] === Verdict.late)];
      const places = { after: entry.after, ...(late.length > 0 && { late }) };
      items.push(narrowItem({ ...heading, type: "readings", ...whole, ...places }, rows));
      bytes += entry.batch.bytes.length;
      if (bytes >= sizes.messageBytes || items.length === entriesPerRoundMax) return { items, through: entry.through };
    }
    return { items, through: this.last };
  }

  #entries(after: number): Iterable<LogEntry> {
    const atHand = this.#fresh[0]?.after === after && this.#fresh.at(-1)!.through === this.last;
    return atHand ? this.#fresh : this.#log.after(after);
  }

  #forgetFresh(): void {
    this.#fresh = [];
    this.#freshBytes = 0;
  }

  /** Lists either these gateways or all the others, whichever is shorter. */
  #audienceOf(gateways: string[]): Audience {
    const named = new Set(gateways);
    const others = this.watchers().filter((gateway) => !named.has(gateway));
    return others.length < gateways.length ? { except: others } : { only: gateways };
  }
}
