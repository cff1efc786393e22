import { floorTo } from "../../core/protocol/time.ts";
import { Random } from "../../sim/platform/random.ts";

export const scale = Number(process.env.BENCH_SCALE ?? 1);
export const hourMs = 3_600_000;
export const sourceCount = 100;
const everyMs = 10_000;
const readingsPerBody = 10_000;

/** A stream's past: 100 sources that each send four numbers every ten seconds, until a day ago. */
export interface History {
  stream: string;
  readings: number;
  from: number;
  to: number;
}

const to = floorTo(Date.now(), hourMs) - 24 * hourMs;
const smallBodies = Math.max(1, Math.round((2_500_000 * scale) / readingsPerBody));

function historyOf(stream: string, bodies: number): History {
  const readings = bodies * readingsPerBody;
  return { stream, readings, from: to - (readings / sourceCount) * everyMs, to };
}

export const small = historyOf("small", smallBodies);
export const large = historyOf("large", 10 * smallBodies);

/** Sends line protocol in order of time, a body at a time. Each number wanders, as a real sensor's does. */
export async function sendHistory({ from, to }: History, post: (body: string) => Promise<unknown>): Promise<void> {
  const random = new Random(1);
  const levels = Array.from({ length: sourceCount }, () => [2000, 5000, 30_000, 300]);
  let lines: string[] = [];
  let posting: Promise<unknown> = Promise.resolve();
  for (let timeMs = from; timeMs < to; timeMs += everyMs) {
    for (const [source, level] of levels.entries()) {
      for (let at = 0; at < level.length; at++) level[at]! += Math.round(random.between(-5, 5));
      const fields = `temperature=${level[0]! / 100},humidity=${level[1]! / 100},light=${level[2]},voltage=${level[3]! / 100}`;
      lines.push(`motes,source=mote-${source} ${fields} ${timeMs + source}000000`);
    }
    if (lines.length < readingsPerBody) continue;
    await posting;
    posting = post(lines.join("\n"));
    lines = [];
    // Lets the request leave before the next body is made.
    await Promise.race([posting, new Promise((resolve) => setTimeout(resolve, 2))]);
  }
  await posting;
}
