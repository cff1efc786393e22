import { setTimeout as sleep } from "node:timers/promises";
import { startServer } from "./harness/targets.ts";

const sources = 500;
const requestsPerSecond = 20;
const stream = "/v1/streams/tide";

/** Raises a stream's load to four times a cell's capacity and drops it again, and prints how its tree follows. */
export async function followTide(): Promise<void> {
  const { call, stop } = await startServer({});
  const get = async (path: string) => JSON.parse(await call("GET", path));
  const errors: string[] = [];
  const requests: Promise<unknown>[] = [];
  let sent = 0;

  /**
   * Sends at a steady rate whether or not the answers keep up, and prints when the number of leaves first came in
   * range.
   */
  async function phase(rate: number, durationMs: number, least: number, most: number): Promise<void> {
    const [startedAt, sentBefore] = [performance.now(), sent];
    const elapsedMs = () => performance.now() - startedAt;
    const sending = (async () => {
      for (; elapsedMs() < durationMs; await sleep(1000 / requestsPerSecond)) {
        const due = Math.floor((rate * elapsedMs()) / 1000) - (sent - sentBefore);
        const readings = Array.from({ length: due }, () => ({
          source: `s${sent % sources}`,
          time: Date.now(),
          serial: sent++,
        }));
        requests.push(
          call("POST", `${stream}/readings`, JSON.stringify(readings)).catch((error) => errors.push(error.message)),
        );
      }
    })();
    let reachedAt: number | undefined;
    let leaves = 0;
    for (; elapsedMs() < durationMs; await sleep(200)) {
      leaves = (await get(`${stream}/tree`)).cells.filter(({ kind }: { kind: string }) => kind === "leaf").length;
      if (leaves >= least && leaves <= most) reachedAt ??= elapsedMs();
    }
    await sending;
    const reached = reachedAt === undefined ? "never" : `after ${(reachedAt / 1000).toFixed(1)} s`;
    console.log(
      `  ${rate} readings a second: ${least}–${most} leaves ${reached}, and ${leaves} after ${durationMs / 1000} s`,
    );
  }

  try {
    console.log(`\nA tree under a tide: ${sources} sources, epoch 100ms, cellCapacity 1000`);
    await call("PUT", stream, JSON.stringify({ epoch: "100ms", cellCapacity: 1000, wait: "1s" }));
    // Few enough readings in a window for the count of distinct ones to be exact.
    const sql = "SELECT COUNT(*) AS n, COUNT(DISTINCT serial) AS different FROM tide GROUP BY serial % 16 WINDOW 1s";
    await call("PUT", "/v1/queries/counts", JSON.stringify({ sql }));
    await phase(4000, 12_000, 4, 9);
    await phase(50, 28_000, 1, 2);
    await Promise.all(requests);
    await sleep(3000);
    const { results } = await get("/v1/queries/counts/results");
    const rows: Record<string, number>[] = results.flatMap((result: { rows: unknown[] }) => result.rows);
    const total = (column: string) => rows.reduce((sum, row) => sum + row[column]!, 0);
    console.log(
      `  ${sent} sent, ${total("n")} counted, ${total("different")} different; ${errors.length} errors ${errors[0] ?? ""}`,
    );
    if (errors.length > 0 || total("n") !== sent || total("different") !== sent) process.exitCode = 1;
  } finally {
    await stop();
  }
}
