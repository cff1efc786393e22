import { strictEqual } from "node:assert";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { printTable, verdict, whole } from "../harness/figures.ts";
import type { Store } from "./store.ts";

const folder = process.env.BENCH_AIR ?? fileURLToPath(new URL("../../../shared/data/aberdeen-air", import.meta.url));

/** `BENCH_AIR` is the folder of the Aberdeen files, if it is not in `../shared/data`. */
export async function measureBytes(store: Store): Promise<void> {
  if (!existsSync(folder)) return console.log(`\n${folder} is absent, so bytes a reading are not measured.`);
  await store.create("air");
  let sent = 0;
  for (const name of readdirSync(folder)) {
    const reply = await store.server.call("POST", "/v1/streams/air/readings", readFileSync(join(folder, name)));
    sent += JSON.parse(reply).accepted;
  }
  const { readings, bytes, files } = await store.compacted("air");
  strictEqual(readings, sent);
  printTable("A day of Aberdeen's air sensors, after compaction", [
    ["readings", "files", "bytes", "bytes a reading", "target"],
    [...[readings, files, bytes].map(whole), (bytes / readings).toFixed(2), verdict("≤ 6", bytes / readings <= 6)],
  ]);
}
