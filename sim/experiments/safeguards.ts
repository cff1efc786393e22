import { readFile } from "node:fs/promises";
import type { Plugin } from "esbuild";
import { type Safeguard, safeguards, sourceWithout } from "./safeguards/list.ts";
import { type Line, report } from "./support/report.ts";
import { runInThreads } from "./support/seed-threads.ts";

/**
 * Takes each of the archive's safeguards out of the source in turn, or only those named, and runs up to `count` seeds
 * until one fails. That seed must pass with the safeguard in. A safeguard that no seed misses is needless or untested.
 */
export async function run(first: number, count: number, names: string[]): Promise<boolean> {
  const lines: Line[] = [];
  for (const safeguard of safeguards.filter(({ name }) => names.length === 0 || names.includes(name))) {
    const without = await firstFailure(first, count, safeguard, [pluginWithout(safeguard)]);
    const anyway = without && (await firstFailure(without.seed, 1, safeguard, []));
    const how = anyway ? `Even with it: ${anyway.how}` : (without?.how ?? "");
    lines.push({ cells: [safeguard.name, String(without?.seed ?? "none"), how], met: !!without && !anyway });
    console.error(lines.at(-1)!.cells.join("  "));
  }
  return report("Each safeguard taken out in turn", ["safeguard", "seed that fails", "how"], lines);
}

async function firstFailure(first: number, count: number, { options }: Safeguard, plugins: Plugin[]) {
  let begun = 0;
  let failure: string | undefined;
  await runInThreads(
    () => (failure === undefined && begun < count ? { seed: first + begun++, options } : undefined),
    (outcome) => {
      failure ??= outcome.failure;
    },
    plugins,
  );
  if (failure === undefined) return undefined;
  return { seed: Number(failure.match(/--seed (\d+)$/)![1]), how: failure.split("\n")[0]!.slice(0, 70) };
}

function pluginWithout({ cuts }: Safeguard): Plugin {
  return {
    name: "safeguard",
    setup(build) {
      build.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
        const own = cuts.filter(({ file }) => path.endsWith(`/${file}`));
        if (own.length === 0) return undefined;
        return { contents: own.reduce(sourceWithout, await readFile(path, "utf8")), loader: "ts" };
      });
    },
  };
}
