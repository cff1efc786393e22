import type { KeyRange, Store } from "../port.ts";

/** The part of `store` under `prefix`, as a store of its own. */
export function prefixedStore(store: Store, prefix: string): Store {
  const inside = ({ from, to }: KeyRange) => ({ from: prefix + from, to: prefix + to });
  return {
    get bytes() {
      return store.bytes;
    },
    get: (key) => store.get(prefix + key),
    keys: (range, options) => store.keys(inside(range), options).map((key) => key.slice(prefix.length)),
    put: (key, value) => store.put(prefix + key, value),
    delete: (range) => store.delete(inside(range)),
  };
}
