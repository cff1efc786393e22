import { readFileSync } from "node:fs";
import { decodeReadings } from "../../core/formats/decode.ts";

/** A separate process that decodes the files it is given, so that its peak memory is due to them alone. */

export interface Trial {
  /** The problem code of the first file, which is decoded before any code is warm. */
  code: string | undefined;
  peakBytes: number;
  /** For each file, the time of its fastest round. */
  durationsMs: number[];
}

function decode(body: Uint8Array): { code: string | undefined; durationMs: number } {
  const startedAt = performance.now();
  const decoded = decodeReadings(body, { nowMs: Date.now(), requestKey: "bench", dedupe: true });
  return { code: decoded.ok ? decoded.problems[0]?.code : decoded.code, durationMs: performance.now() - startedAt };
}

/** On Linux, `maxRSS` starts from that of the parent. */
function peakResidentBytes(): number {
  if (process.platform !== "linux") return 1024 * process.resourceUsage().maxRSS;
  return 1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))![1]);
}

const [rounds, ...paths] = process.argv.slice(2);
const idleBytes = process.memoryUsage.rss();
const { code } = decode(readFileSync(paths[0]!));
const peakBytes = peakResidentBytes() - idleBytes;
const durationsMs = paths.map((path) => {
  const body = readFileSync(path);
  return Math.min(...Array.from({ length: Number(rounds) }, () => decode(body).durationMs));
});
console.log(JSON.stringify({ code, peakBytes, durationsMs } satisfies Trial));
