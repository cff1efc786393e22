import { strictEqual } from "node:assert";
import { limits } from "../core/protocol/limits.ts";
import { printTable, quantile, whole } from "./harness/figures.ts";
import { startServer } from "./harness/targets.ts";

const fleetSizes = [0, 1000, 10_000, 30_000, limits.tokensMax - 100];
const samples = 50;
/** Requests under way while the fleet grows between two measurements. */
const underWay = 4;
const growingMsMax = Number(process.env.BENCH_MINUTES ?? 5) * 60_000;

/** The median of some calls made one after another. */
async function medianMs(work: (index: number) => Promise<unknown>): Promise<string> {
  const times: number[] = [];
  for (let index = 0; index < samples; index++) {
    const startedAt = performance.now();
    await work(index);
    times.push(performance.now() - startedAt);
  }
  return quantile(times, 0.5).toFixed(1);
}

export async function timeTokens(): Promise<void> {
  const { url, call, stop } = await startServer({});
  const issue = async (): Promise<{ id: string; token: string }> =>
    JSON.parse(await call("POST", "/v1/tokens", JSON.stringify({ write: ["motes"], source: "a-device" })));
  const write = async (token: string) => {
    const headers = { authorization: `Bearer ${token}` };
    const response = await fetch(`${url}/v1/streams/motes/readings`, { method: "POST", headers, body: '{"v": 1}' });
    strictEqual(response.status, 200, await response.text());
  };
  const rows = [["In force", "Issue", "First write", "List 50", "Revoke"]];
  const endAt = Date.now() + growingMsMax;
  let inForce = 0;
  try {
    for (const size of fleetSizes) {
      const grow = async () => {
        while (inForce < size && Date.now() < endAt) {
          inForce++;
          await issue();
        }
      };
      await Promise.all(Array.from({ length: underWay }, grow));
      const made: { id: string; token: string }[] = [];
      rows.push([
        whole(inForce),
        await medianMs(async () => made.push(await issue())),
        await medianMs((index) => write(made[index]!.token)),
        await medianMs(() => call("GET", `/v1/tokens?limit=${samples}`)),
        await medianMs((index) => call("DELETE", `/v1/tokens/${made[index]!.id}`)),
      ]);
      const { tokens } = JSON.parse(await call("GET", "/v1/tokens"));
      strictEqual(tokens.length, Math.min(inForce, limits.tokensPerPageMax));
      if (inForce < size) break;
    }
  } finally {
    await stop();
  }
  printTable(`Tokens: the median of ${samples} requests, in ms`, rows);
}
