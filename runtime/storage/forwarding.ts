import type { Store } from "../port.ts";

/** A store that passes each use on to whatever `target` returns then. `target` may throw, to refuse it. */
export function forwardingStore(target: () => Store): Store {
  return {
    get bytes() {
      return target().bytes;
    },
    get: (key) => target().get(key),
    put: (key, value) => target().put(key, value),
    keys: (range, options) => target().keys(range, options),
    delete: (range) => target().delete(range),
  };
}
