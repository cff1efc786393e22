import { askLeaves, readDirectory } from "../../../cluster/directory/client.ts";
import { failureOf } from "../../../cluster/errors.ts";
import { fetchCostSpace } from "../../../cluster/placement/placer.ts";
import { replaceMatcher, stopRetiring } from "../../../control/streams/matchers.ts";
import { getOrCreate } from "../../../core/lists.ts";
import { type Filter, upToDate } from "../../../core/matching/filter.ts";
import { FilterIndex } from "../../../core/matching/index/filter-index.ts";
import { overlapping } from "../../../core/matching/partition/kd-tree.ts";
import { partitionOf } from "../../../core/matching/partition/partitions.ts";
import type { FilterRegistration, FilterRevision } from "../../../core/protocol/messages/delivery.ts";
import { unreachable } from "../../../core/protocol/messages/reply.ts";
import type { Directory, MatcherId, Matching } from "../../../core/protocol/metadata/directory.ts";
import { hostIn, matcherName } from "../../../core/protocol/names.ts";
import { fanOut } from "../../../runtime/calls.ts";
import { OneAtATime } from "../../../runtime/one-at-a-time.ts";
import { type Port, promptDeadlineMs } from "../../../runtime/port.ts";
import { under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";

const repartitionsMax = 8;
/** A matcher that misses this many calls is replaced. */
const attemptsMax = 3;

/** Immutable, so that a round of calls can tell by identity whether it sent the newest. */
interface FilterEntry {
  filter: Filter;
  state: "adding" | "added" | "removing";
}

/**
 * A gateway's filters on one stream, by view id. It keeps the matchers' copies of them up to date. A change is stored
 * before the directory is read. So each matcher is either in that directory and is sent the change, or is made later
 * and fetches the filters as they are by then.
 */
export class FilterSync {
  /** Finds the views that want a reading. */
  readonly index = new FilterIndex<string>();
  readonly #port: Port;
  readonly #records: Records;
  readonly #incarnation: string;
  readonly #prefix: string;
  readonly #revisionKey: string;
  readonly #entries = new Map<string, FilterEntry>();
  readonly #sending = new OneAtATime();

  constructor(port: Port, records: Records, incarnation: string) {
    this.#port = port;
    this.#records = records;
    this.#incarnation = incarnation;
    this.#prefix = `filter/${incarnation}/`;
    this.#revisionKey = `filterRevision/${incarnation}`;
    for (const key of records.keys(under(this.#prefix))) {
      const entry = records.get<FilterEntry>(key)!;
      // A new cover may reach partitions that do not have the filter yet.
      const filter = entry.state === "removing" ? entry.filter : upToDate(entry.filter);
      this.#remember(key.slice(this.#prefix.length), filter === entry.filter ? entry : { filter, state: "adding" });
    }
  }

  get empty(): boolean {
    return this.#entries.size === 0;
  }

  /** The stream must already be watched. Once this returns, every accepted reading is matched against the filter. */
  async add(id: string, filter: () => Filter): Promise<void> {
    if (!this.#entries.has(id)) this.#set(id, { filter: filter(), state: "adding" });
    while (this.#entries.get(id)?.state === "adding") await this.#send();
  }

  /** The matchers are told with the next change, or on `flush`. */
  remove(id: string): void {
    const entry = this.#entries.get(id);
    if (!entry) return;
    this.index.delete(entry.filter, id);
    this.#set(id, { ...entry, state: "removing" });
  }

  async flush(): Promise<void> {
    if ([...this.#entries.values()].some(({ state }) => state !== "added")) await this.#send();
  }

  /** The whole set of filters that a matcher should hold. */
  wholeFor(space: Matching["space"], matcher: number): FilterRegistration {
    const partition = partitionOf(space, matcher);
    const overlaps = ({ cover }: Filter) => partition && overlapping(space!, cover).includes(partition);
    const added = [...this.#entries]
      .filter(([, { filter, state }]) => state !== "removing" && overlaps(filter))
      .map(([id, { filter }]): [string, Filter] => [id, filter]);
    return { gateway: this.#port.name, revision: this.#revision, added, removed: "others" };
  }

  /** Call only when there are no filters and the stream is not watched. */
  erase(): void {
    this.#records.delete(this.#revisionKey);
  }

  get #revision(): FilterRevision {
    return this.#records.get<FilterRevision>(this.#revisionKey) ?? [0, 0];
  }

  /** One round at a time, for all the changes that are waiting. */
  #send(): Promise<void> {
    return this.#sending.run(() => this.#sendChanges());
  }

  async #sendChanges(): Promise<void> {
    for (let attempt = 0; attempt < repartitionsMax; attempt++) {
      const changes = [...this.#entries].filter(([, { state }]) => state !== "added");
      const directory = await readDirectory(this.#port, this.#incarnation);
      if (directory && !(await this.#tellMatchers(directory, changes))) continue;
      for (const [id, entry] of changes) {
        if (this.#entries.get(id) !== entry) continue;
        if (entry.state === "adding") this.#set(id, { ...entry, state: "added" });
        else {
          this.#entries.delete(id);
          this.#records.delete(this.#prefix + id);
        }
      }
      return;
    }
    throw failureOf(unreachable);
  }

  /** False if a matcher has been replaced meanwhile. */
  async #tellMatchers(directory: Directory, changes: [string, FilterEntry][]): Promise<boolean> {
    const port = this.#port;
    const { space } = directory.matching;
    const revision: FilterRevision = [directory.version, this.#revision[1] + 1];
    this.#records.put(this.#revisionKey, revision);
    const registrations = new Map<MatcherId, FilterRegistration & { removed: string[] }>();
    const noChange = () => ({ gateway: port.name, revision, added: [], removed: [] });
    for (const [id, { filter, state }] of changes) {
      for (const matcher of space ? overlapping(space, filter.cover).flat() : []) {
        const { added, removed } = getOrCreate(registrations, matcher, noChange);
        if (state === "adding") added.push([id, filter]);
        else removed.push(id);
      }
    }
    const replies = await fanOut([...registrations], async ([matcher, change]) => {
      const reply = await this.#register(matcher, change);
      return reply.ok && reply.lacking ? this.#register(matcher, this.wholeFor(space, matcher.id)) : reply;
    });
    const silent = [...registrations.keys()].filter(
      (_, index) => !replies[index]!.ok && replies[index]!.code === "unreachable",
    );
    for (const matcher of silent)
      await replaceMatcher(port, await fetchCostSpace(port, hostIn(port.name)!), this.#incarnation, matcher);
    for (const reply of replies)
      if (!reply.ok && reply.code !== "gone" && reply.code !== "unreachable") throw failureOf(reply);
    if (!replies.every((reply) => reply.ok)) return false;
    // A retiring matcher that cannot be stopped does no harm once the leaves know not to use it.
    if (!(await stopRetiring(port, directory))) await askLeaves(port, directory, "configure", { directory });
    return true;
  }

  async #register(matcher: MatcherId, registration: FilterRegistration) {
    const name = matcherName(this.#incarnation, matcher);
    for (let attempt = 1; ; attempt++) {
      const reply = await this.#port.call("matcher", name, "register", registration, attempt * promptDeadlineMs);
      if (reply.ok || reply.code !== "unreachable" || attempt === attemptsMax) return reply;
    }
  }

  #set(id: string, entry: FilterEntry): void {
    this.#records.put(this.#prefix + id, entry);
    this.#remember(id, entry);
  }

  #remember(id: string, entry: FilterEntry): void {
    this.#entries.set(id, entry);
    if (entry.state !== "removing") this.index.add(entry.filter, id);
  }
}
