import { carried } from "../../sim/platform/wire.ts";

/** Starts counting the catalog's costs. Returns a function that runs some work and reports what each run cost. */
export function catalogCosts(cluster) {
  const total = { calls: 0, bytes: 0, rowsRead: 0, rowsWritten: 0 };
  const stores = new Set();
  const watch = (store) => {
    const { get, keys } = store;
    stores.add(store);
    store.get = (key) => {
      total.rowsRead++;
      return get.call(store, key);
    };
    store.keys = (range, options) => {
      const found = keys.call(store, range, options);
      total.rowsRead += found.length;
      return found;
    };
  };
  cluster.taps.push(({ role, name, envelope }) => {
    if (role !== "catalog") return;
    total.calls++;
    total.bytes += carried(envelope).bytes;
    const { store } = cluster.object(role, name);
    if (!stores.has(store)) watch(store);
  });
  cluster.observers.push(({ role }, reply) => {
    if (role === "catalog") total.bytes += carried(reply).bytes;
  });
  const totalNow = () => ({ ...total, rowsWritten: cluster.rowsWritten });
  return async (work, times = 1) => {
    const before = totalNow();
    for (let index = 0; index < times; index++) await work(index);
    return Object.fromEntries(Object.entries(totalNow()).map(([key, count]) => [key, (count - before[key]) / times]));
  };
}
