import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { bundle } from "../cli/local-server.ts";
import { limits } from "../core/protocol/limits.ts";
import { whole } from "./harness/figures.ts";
import { startServer, token } from "./harness/targets.ts";
import { bodyOf, pastLimits, type Shape, withinLimits } from "./limits/shapes.ts";
import type { Trial } from "./limits/trial.ts";

const refusalMsMax = 1000;
const isolateBytes = 128_000_000;
/** The most that ten times the input may multiply the time by. It leaves room for caches and the garbage collector. */
const growthMax = 20;
/** Heap limits as tight as an isolate's, so that garbage is collected as early. */
const heapFlags = ["--max-old-space-size=96", "--max-semi-space-size=4"];

/** Times refusals through workerd. workerd enforces no memory limit, so memory is measured in a separate process. */
export async function probeLimits(): Promise<void> {
  const directory = await mkdtemp(join(tmpdir(), "bridgenet-limits-"));
  const server = await startServer({});
  try {
    await writeFile(join(directory, "trial.mjs"), await bundle("bench/limits/trial.ts"));
    await server.call("PUT", "/v1/streams/limits", JSON.stringify({ clock: "manual" }));
    await timeRefusals(`${server.url}/v1/streams/limits/readings`, server.busyMs, directory);
    await timeGrowth(directory);
  } finally {
    await server.stop();
    await rm(directory, { recursive: true, force: true });
  }
}

async function timeRefusals(url: string, busyMs: () => number, directory: string): Promise<void> {
  console.log("\nPast a limit: the time to the reply, the server's processor time, and the peak of memory");
  for (const [name, shape] of chosen(pastLimits)) {
    const body = bodyOf(shape, limits.bodyBytesMax);
    const busyBeforeMs = busyMs();
    const { code, durationMs } = await post(url, body);
    const times = [durationMs, busyMs() - busyBeforeMs].map((timeMs) => `${whole(timeMs)} ms`);
    const { peakBytes } = await runTrial(directory, 0, [body]);
    const met = code === shape.code && durationMs < refusalMsMax && peakBytes < isolateBytes;
    report(name, [...times, `${whole(peakBytes / 1e6)} MB`], code, met);
  }
  const { code, durationMs } = await post(url, gzipSync(Buffer.alloc(16 * limits.bodyBytesMax)));
  const met = code === "body_too_large" && durationMs < refusalMsMax;
  report("any: gzip of 16 times the most", [`${whole(durationMs)} ms`, "", ""], code, met);
}

async function timeGrowth(directory: string): Promise<void> {
  console.log(
    "\nWithin the limits: the time to decode a tenth of the largest body and all of it, and the peak of memory",
  );
  for (const [name, shape] of chosen(withinLimits)) {
    const { bytesMax = limits.bodyBytesMax } = shape;
    const bodies = [bodyOf(shape, bytesMax), bodyOf(shape, Math.floor(bytesMax / 10))];
    const { code, peakBytes, durationsMs } = await runTrial(directory, 2, bodies);
    const [allMs, tenthMs] = durationsMs as [number, number];
    const growth = allMs / tenthMs;
    const figures = [
      `${whole(tenthMs)} ms`,
      `${whole(allMs)} ms`,
      `× ${growth.toFixed(1)}`,
      `${whole(peakBytes / 1e6)} MB`,
    ];
    report(name, figures, code, code === shape.code && growth < growthMax && peakBytes < isolateBytes);
  }
}

/** `SHAPES` is a pattern that picks some by name. */
function chosen(shapesByFormat: Record<string, Shape[]>): [name: string, Shape][] {
  return Object.entries(shapesByFormat)
    .flatMap(([format, shapes]) => shapes.map((shape): [string, Shape] => [`${format}: ${shape.name}`, shape]))
    .filter(([name]) => new RegExp(process.env.SHAPES ?? "").test(name));
}

async function post(url: string, body: Buffer): Promise<{ code: string | undefined; durationMs: number }> {
  const startedAt = performance.now();
  // workerd drops a connection that has been idle, as this one would be during a trial.
  const headers = { authorization: `Bearer ${token}`, connection: "close" };
  const response = await fetch(url, { method: "POST", headers, body });
  const reply = (await response.json()) as { code?: string; problems?: { code: string }[] };
  return { code: reply.code ?? reply.problems?.[0]?.code, durationMs: performance.now() - startedAt };
}

async function runTrial(directory: string, rounds: number, bodies: Buffer[]): Promise<Trial> {
  const names = bodies.map((_, index) => `body-${index}`);
  await Promise.all(bodies.map((body, index) => writeFile(join(directory, names[index]!), body)));
  const words = [...heapFlags, "trial.mjs", `${rounds}`, ...names];
  try {
    return JSON.parse((await promisify(execFile)(process.execPath, words, { cwd: directory })).stdout);
  } catch (error) {
    if (!/heap out of memory/.test(`${error}`)) throw error;
    return { code: "out of memory", peakBytes: Number.POSITIVE_INFINITY, durationsMs: bodies.map(() => Number.NaN) };
  }
}

function report(name: string, figures: string[], code: string | undefined, met: boolean): void {
  const columns = figures.map((figure) => figure.padStart(10)).join("");
  console.log(`  ${name.padEnd(40)}${columns}  ${code ?? "accepted"}${met ? "" : "  MISSED"}`);
  if (!met) process.exitCode = 1;
}
