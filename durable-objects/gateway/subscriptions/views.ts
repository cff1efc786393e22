import type { Restriction } from "../../../control/tokens/result-fence.ts";
import type { Input } from "../../../core/protocol/metadata/directory.ts";
import { randomId } from "../../../runtime/calls.ts";
import type { Port } from "../../../runtime/port.ts";
import { under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { Channel } from "../upstream/channel.ts";

const prefix = "view/";

/**
 * One distinct subscription, shared by all the sockets that ask for the same thing. Its items are logged for as long as
 * it exists, which is until it has no subscriptions and its lease has expired.
 */
export interface View extends Channel {
  id: string;
  /** Equal for subscriptions that can share a view. */
  key: string;
  /** Empty for an alert. */
  sql: string;
  /** The queries that `sql` reads, unless it reads a stream. */
  inputs?: Input[] | undefined;
  where: string | undefined;
  /** The name of its query, if it has one. */
  query: string | undefined;
  /** The name of its alert, if it has one. */
  alert?: string | undefined;
  /** For SQL over queries: equal for those that one operator can serve. */
  signature?: string | undefined;
  /** The fence, for a named query that is read with an issued token. Its version is that of `sql`, and only rises. */
  restriction?: Restriction | undefined;
  /** The id of the issued token that it counts against. */
  startedBy?: string | undefined;
  /** For a token's raw readings, the steps of work that it takes to test one. */
  matchSteps?: number | undefined;
  /** Older views are served first, so that newer ones cannot use up the budget which they share. */
  openedAt?: number;
  leasedUntil: number;
}

/** `canonical` is that of its SQL, if it asks for raw readings. */
export type ViewRequest = Omit<View, "id" | "key" | "leasedUntil"> & { canonical?: string | undefined };

/** A named query's id stays the same when it moves to another stream. An ad-hoc query's id is a digest of its SQL. */
function keyOf({ incarnation, topic, query, where, restriction, canonical }: ViewRequest): string {
  const asked = [query === undefined && incarnation, canonical ?? topic, where];
  return JSON.stringify(restriction ? [...asked, restriction.where ?? null] : asked);
}

export const charactersOf = ({ key, sql }: View) => key.length + sql.length;

export const oldestFirst = (left: View, right: View) => (left.openedAt ?? 0) - (right.openedAt ?? 0);

/** The views of a gateway, by id and by key. */
export class Views {
  characters = 0;
  readonly #port: Port;
  readonly #records: Records;
  readonly #byId = new Map<string, View>();
  readonly #byKey = new Map<string, View>();

  constructor(port: Port, records: Records) {
    this.#port = port;
    this.#records = records;
    for (const key of records.keys(under(prefix))) this.#list(records.get<View>(key)!);
  }

  get size(): number {
    return this.#byId.size;
  }

  get(id: string): View | undefined {
    return this.#byId.get(id);
  }

  where(test: (view: View) => boolean): View[] {
    return [...this.#byId.values()].filter(test);
  }

  find(wanted: ViewRequest): View | undefined {
    return this.#byKey.get(keyOf(wanted));
  }

  /** Returns the view for a request, and makes it if there is none. */
  open(wanted: ViewRequest): View {
    const key = keyOf(wanted);
    if (!this.#byKey.has(key)) {
      const { canonical: _, ...asked } = wanted;
      const view = { ...asked, id: randomId(this.#port).slice(0, 12), key, openedAt: this.#port.now(), leasedUntil: 0 };
      this.#records.add(prefix + view.id, view);
      this.#list(view);
    }
    const view = this.#byKey.get(key)!;
    // The gateway may have missed the notice of new SQL, and must not show a new subscriber results of the old.
    const { sql, inputs, restriction } = wanted;
    if (restriction && restriction.version > view.restriction!.version) this.update(view, { sql, inputs, restriction });
    return view;
  }

  update(view: View, change: Partial<Omit<View, "id" | "key" | "topic">>): void {
    this.characters -= charactersOf(view);
    this.#list(Object.assign(view, change));
    this.#records.put(prefix + view.id, view);
  }

  delete(view: View): void {
    this.#byId.delete(view.id);
    this.#byKey.delete(view.key);
    this.characters -= charactersOf(view);
    this.#records.delete(prefix + view.id);
  }

  #list(view: View): void {
    this.#byId.set(view.id, view);
    this.#byKey.set(view.key, view);
    this.characters += charactersOf(view);
  }
}
