import { Records } from "../../../runtime/storage/records.ts";

const bytesOf = (length, seed) => Uint8Array.from({ length }, (_, index) => (index * 31 + seed) % 251);
const summary = (bytes) => bytes && [bytes.length, bytes.reduce((hash, byte) => (Math.imul(hash, 33) + byte) | 0, 0)];

/** A role that does whatever it is told with its port, so that both bindings can be told the same. */
export class Probe {
  #port;
  #records;
  #calls = 0;

  constructor(port) {
    this.#port = port;
    this.#records = new Records(port.store);
  }

  run(operations) {
    const { store } = this.#port;
    const records = this.#records;
    const perform = {
      put: (key, length, seed) => store.put(key, bytesOf(length, seed)),
      get: (key) => summary(store.get(key)),
      keys: (range, options) => store.keys(range, options),
      delete: (range) => store.delete(range),
      putRecord: (key, length, seed) => records.put(key, { seed }, bytesOf(length, seed)),
      getRecord: (key) => [records.get(key)?.seed ?? null, summary(records.read(key)?.bytes) ?? null],
      deleteRecords: (range) => records.deleteRange(range),
      wakeIn: (delayMs) => this.#port.wakeBy(this.#port.now() + delayMs),
      // No platform takes this for a time.
      wakeBadly: () => this.#port.wakeBy(Number.NaN),
      countCalls: () => ++this.#calls,
      throw: () => {
        throw new Error("A probe was told to throw.");
      },
    };
    return { ok: true, outputs: operations.map(([name, ...parameters]) => perform[name](...parameters) ?? null) };
  }

  /** Uses the bucket, one operation after another. */
  async files(operations) {
    const { bucket } = this.#port;
    const perform = {
      put: (key, length, seed) => bucket.put(key, bytesOf(length, seed)),
      putMany: async (keys) => ({
        ok: (await Promise.all(keys.map((key) => bucket.put(key, bytesOf(1, 0))))).every(({ ok }) => ok),
      }),
      get: (key, range) => bucket.get(key, range).then(({ ok, bytes }) => ({ ok, bytes: bytes && [...bytes] })),
      delete: (keys) => bucket.delete(keys),
      list: (prefix, after) => bucket.list(prefix, after),
    };
    const outputs = [];
    for (const [name, ...parameters] of operations) outputs.push(await perform[name](...parameters));
    return { ok: true, outputs };
  }

  async erase() {
    await this.#port.erase();
    return { ok: true };
  }

  alarm() {
    this.#port.store.put("rang", bytesOf(1, 0));
  }
}
