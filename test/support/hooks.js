// Module hooks, with which Node runs the tests' TypeScript as native modules. Under Vitest's own runner each use of an
// import goes through a getter, which slows the simulator.
import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { transform } from "esbuild";

/** Enough for a test to import the Worker for its list of routes. Requests go to workerd. */
const platform = "export class DurableObject {} export class WorkerEntrypoint {} export const exports = {};";

export function resolve(specifier, context, next) {
  if (specifier !== "cloudflare:workers") return next(specifier, context);
  return { url: `data:text/javascript,${encodeURIComponent(platform)}`, shortCircuit: true };
}

export async function load(url, context, next) {
  if (!url.startsWith("file:") || !new URL(url).pathname.endsWith(".ts")) return next(url, context);
  const sourcefile = fileURLToPath(url);
  const { code } = await transform(await readFile(sourcefile, "utf8"), {
    loader: "ts",
    target: "es2023",
    sourcefile,
    sourcemap: "inline",
  });
  return { format: "module", source: code, shortCircuit: true };
}
