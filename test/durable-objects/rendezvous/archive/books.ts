import { ArchiveStore } from "../../../../durable-objects/rendezvous/archive/archive-store.ts";
import { Files } from "../../../../durable-objects/rendezvous/archive/files.ts";
import { Records } from "../../../../runtime/storage/records.ts";
import { MemoryStore } from "../../../../sim/platform/memory-store.ts";

/** The books of an archive with no bucket and no cluster, over a store that counts the keys that are listed. */
export function newBooks(tunables) {
  const memory = new MemoryStore();
  const books = { now: 0, keysListed: 0, made: 0 };
  const keys = memory.keys.bind(memory);
  memory.keys = (...parameters) => {
    const listed = keys(...parameters);
    books.keysListed += listed.length;
    return listed;
  };
  const store = new ArchiveStore(new Records(memory), {});
  const files = new Files({ now: () => books.now, tunables }, store, {});
  const segment = (from, to, readings, more = {}) => ({
    key: `streams/a/${books.made++}-id`,
    form: "parquet",
    span: { from, to },
    sources: null,
    readings,
    bytes: 1,
    ...more,
  });
  return Object.assign(books, { files, segment });
}
