import type { Filter } from "../../core/matching/filter.ts";
import { FilterIndex } from "../../core/matching/index/filter-index.ts";
import {
  type FilterRegistration,
  type FilterRevision,
  isLater,
  readingsTopic,
} from "../../core/protocol/messages/delivery.ts";
import { type Directory, watchersOf } from "../../core/protocol/metadata/directory.ts";
import { idOf } from "../../core/protocol/names.ts";
import { fanOut } from "../../runtime/calls.ts";
import type { Port } from "../../runtime/port.ts";
import { under } from "../../runtime/storage/keys.ts";
import type { Records } from "../../runtime/storage/records.ts";

const firstWatchersKey = "firstWatchers";
const revisionPrefix = "revision/";
const filterPrefix = "filter/";

interface StoredFilter {
  gateway: string;
  id: string;
  filter: Filter;
}

/**
 * A matcher's copy of the gateways' filters that overlap its partition. A new matcher fetches them from the gateways
 * that are already watching. After that, each gateway sends its changes.
 */
export class FilterRegistry {
  readonly index = new FilterIndex<string>();
  readonly #port: Port;
  readonly #records: Records;
  readonly #owner: { readonly directory: Directory };
  readonly #filters = new Map<string, Map<string, Filter>>();
  readonly #awaited: Set<string>;
  readonly #asking = new Map<string, Promise<void>>();

  constructor(port: Port, records: Records, owner: { readonly directory: Directory }) {
    this.#port = port;
    this.#records = records;
    this.#owner = owner;
    if (records.get(firstWatchersKey) === undefined)
      records.put(firstWatchersKey, watchersOf(owner.directory, readingsTopic));
    this.#awaited = new Set(records.get<string[]>(firstWatchersKey));
    for (const key of records.keys(under(revisionPrefix))) this.#awaited.delete(key.slice(revisionPrefix.length));
    for (const key of records.keys(under(filterPrefix))) this.#add(records.get<StoredFilter>(key)!);
  }

  get distinctFilters(): Filter[] {
    const all = [...this.#filters.values()].flatMap((held) => [...held.values()]);
    return [...new Map(all.map((filter) => [filter.sql, filter])).values()];
  }

  /** The gateways whose filters have not arrived yet. */
  awaited(among: (gateway: string) => boolean): string[] {
    return [...this.#awaited].filter(among);
  }

  /** Fetches the filters of the awaited gateways, with one attempt each. */
  async collect(among = (_gateway: string) => true): Promise<void> {
    await fanOut(this.awaited(among), (gateway) => {
      if (!this.#asking.has(gateway) && this.#awaited.has(gateway)) this.#asking.set(gateway, this.#ask(gateway));
      return this.#asking.get(gateway) ?? Promise.resolve();
    });
  }

  /** Applies a gateway's change, unless it is out of date. False if the gateway must first send its whole set. */
  apply({ gateway, revision, added, removed }: FilterRegistration): boolean {
    if (this.#awaited.has(gateway) && removed !== "others") return false;
    const known = this.#records.get<FilterRevision>(revisionPrefix + gateway);
    if (known && !isLater(revision, known)) return true;
    this.#records.put(revisionPrefix + gateway, revision);
    this.#awaited.delete(gateway);

    const held = this.#filters.get(gateway) ?? new Map<string, Filter>();
    for (const id of removed === "others" ? [...held.keys()] : removed) {
      if (!held.has(id)) continue;
      this.index.delete(held.get(id)!, gateway);
      held.delete(id);
      this.#records.delete(`${filterPrefix}${gateway}/${id}`);
    }
    for (const [id, filter] of added) {
      if (!held.has(id))
        this.#records.add(`${filterPrefix}${gateway}/${id}`, { gateway, id, filter } satisfies StoredFilter);
      this.#add({ gateway, id, filter });
    }
    return true;
  }

  async #ask(gateway: string): Promise<void> {
    const { incarnation, matching } = this.#owner.directory;
    const request = { incarnation, space: matching.space, matcher: idOf(this.#port.name) };
    const reply = await this.#port.call("gateway", gateway, "filters", request);
    this.#asking.delete(gateway);
    if (reply.ok) this.apply(reply);
  }

  #add({ gateway, id, filter }: StoredFilter): void {
    this.#filters.set(gateway, (this.#filters.get(gateway) ?? new Map()).set(id, filter));
    this.index.add(filter, gateway);
  }
}
