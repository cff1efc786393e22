import { readingsTopic } from "../../core/protocol/delivery.ts";
import type { Plan } from "../../core/sql/plan.ts";
import { randomId } from "../control/calls.ts";
import { under } from "../kit/keys.ts";
import type { Records } from "../kit/records.ts";
import type { Port } from "../port.ts";
import type { Channel } from "./watches.ts";

const prefix = "view/";

/**
 * One distinct subscription, shared by all the sockets that ask the same. What comes for it is logged for as long as it
 * lives, which is until it has no subscription and its lease has run out.
 */
export interface View extends Channel {
  id: string;
  /** Equal for those that ask the same. */
  key: string;
  sql: string;
  where: string | undefined;
  /** The name of its query, if it has one. */
  query: string | undefined;
  /** For a named query that is read with a token's `where`: that, and the version whose SQL is `sql`. */
  restriction?: { where: string; version: number } | undefined;
  /** The id of the issued token that it counts against. */
  startedBy?: string | undefined;
  leasedUntil: number;
}

type Wish = Omit<View, "id" | "key" | "leasedUntil">;

/** A query's id stays the same when it moves to another stream, and an ad-hoc one's stands for its SQL. */
function keyOf({ incarnation, topic, query, where, restriction }: Wish, plan: Plan): string {
  const asked = [query === undefined && incarnation, topic === readingsTopic ? plan.canonical : topic, where];
  return JSON.stringify(restriction ? [...asked, restriction.where] : asked);
}

export const charactersOf = ({ key, sql }: View) => key.length + sql.length;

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

  find(wish: Wish, plan: Plan): View | undefined {
    return this.#byKey.get(keyOf(wish, plan));
  }

  /** The view that grants a wish, made if need be. */
  open(wish: Wish, plan: Plan): View {
    const key = keyOf(wish, plan);
    if (!this.#byKey.has(key)) {
      const view = { ...wish, id: randomId(this.#port).slice(0, 12), key, leasedUntil: 0 };
      this.#records.add(prefix + view.id, view);
      this.#list(view);
    }
    return this.#byKey.get(key)!;
  }

  update(view: View, change: Partial<Pick<View, "incarnation" | "sql" | "restriction" | "leasedUntil">>): void {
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
