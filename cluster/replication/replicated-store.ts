import type { KeyRange, Store } from "../../runtime/port.ts";
import { under } from "../../runtime/storage/keys.ts";

/** All that a rendezvous's replicas copy, and nothing else, is stored under this. */
const prefix = "root/";
export const replicatedRange = under(prefix);

const numbered = /^(.*\/)[0-9a-f]{13}$/;

/** The part of a store that is mirrored. `changed` is told, in the same commit, of ranges that hold every change. */
export function replicatedStore(store: Store, changed: (range: KeyRange) => void): Store {
  const inside = ({ from, to }: KeyRange) => ({ from: prefix + from, to: prefix + to });
  return {
    get bytes() {
      return store.bytes;
    },
    get: (key) => store.get(prefix + key),
    keys: (range, options) => store.keys(inside(range), options).map((key) => key.slice(prefix.length)),
    put(name, value) {
      const key = prefix + name;
      store.put(key, value);
      // The end of a log is marked along with all that will follow it, so that the next entry needs no mark.
      const log = numbered.exec(key)?.[1];
      const rest = log === undefined ? undefined : { from: `${key}!`, to: under(log).to };
      changed({ from: key, to: rest && store.keys(rest, { limit: 1 }).length === 0 ? rest.to : `${key}!` });
    },
    delete(range) {
      if (store.keys(inside(range), { limit: 1 }).length === 0) return;
      store.delete(inside(range));
      changed(inside(range));
    },
  };
}
