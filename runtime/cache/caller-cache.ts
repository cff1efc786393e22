import { getOrCreate } from "../../core/lists.ts";
import type { Caller } from "../port.ts";
import { Cache } from "./cache.ts";
import { weigh } from "./weight.ts";

type CacheOwner = Pick<Caller, "identity">;

/** A cache of plain data for each object or Worker isolate, which lasts from one request to the next. */
export class CallerCache<Value> {
  readonly #byCaller = new WeakMap<object, Cache<Value>>();

  get({ identity }: CacheOwner, key: string): Value | undefined {
    return this.#byCaller.get(identity)?.get(key);
  }

  set({ identity }: CacheOwner, key: string, value: Value, bytes = weigh(key, value)): void {
    getOrCreate(this.#byCaller, identity, () => new Cache<Value>()).set(key, value, bytes);
  }
}
