import { compareBackfillLatency } from "./archive/backfill.ts";
import { compareGroupedMean } from "./archive/grouped-mean.ts";
import { compareHour, compareSizes } from "./archive/growth.ts";
import { compareIngestion } from "./archive/ingestion.ts";
import { measureBytes } from "./archive/size.ts";
import { Store } from "./archive/store.ts";

/** In this order, since `latency` adds readings to a stream that the others read. */
const rows: Record<string, (store: Store) => Promise<void>> = {
  ingestion: compareIngestion,
  bytes: measureBytes,
  mean: compareGroupedMean,
  hour: compareHour,
  scan: (store) => compareSizes(store, "scan"),
  export: (store) => compareSizes(store, "export"),
  backfill: (store) => compareSizes(store, "backfill"),
  latency: compareBackfillLatency,
};

/** `BENCH_ARCHIVE` picks rows, as in `mean,hour`. `BENCH_SCALE` multiplies the numbers of readings, and the rounds of `ingestion`. */
export async function measureArchive(): Promise<void> {
  const named = process.env.BENCH_ARCHIVE?.split(",") ?? Object.keys(rows);
  if (!named.every((name) => Object.hasOwn(rows, name)))
    throw new Error(`BENCH_ARCHIVE takes some of ${Object.keys(rows)}.`);
  const store = await Store.start();
  try {
    for (const [name, measure] of Object.entries(rows)) if (named.includes(name)) await measure(store);
  } finally {
    await store.stop();
  }
}
