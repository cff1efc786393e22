import { createRequire } from "node:module";
import { basename, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { compileFunction } from "node:vm";
import { build, type Plugin } from "esbuild";
import type { runTrial } from "./trial.ts";

const pathOf = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

/** The systems to compare. Each is its own bundle of the production roles, and a rival has one module replaced. */
export type Systems = Record<"static" | "uncorrelated" | "whole", typeof runTrial>;

export async function loadSystems(): Promise<Systems> {
  return {
    static: await load(replacing("../../../core/adaptation/triggers.ts", "rivals/still.ts")),
    uncorrelated: await load(replacing("../../../core/adaptation/clustering.ts", "rivals/uncorrelated.ts")),
    whole: await load(),
  };
}

async function load(...plugins: Plugin[]): Promise<typeof runTrial> {
  const entryPoints = [pathOf("trial.ts")];
  const bundle = await build({ entryPoints, plugins, bundle: true, write: false, platform: "node", format: "cjs" });
  const module = { exports: {} as { runTrial: typeof runTrial } };
  compileFunction(bundle.outputFiles[0]!.text, ["module", "require"])(module, createRequire(import.meta.url));
  return module.exports.runTrial;
}

/** Redirects every import of `original` to `standIn`, except the stand-in's own. */
function replacing(original: string, standIn: string): Plugin {
  const [from, to] = [pathOf(original), pathOf(standIn)];
  return {
    name: standIn,
    setup(bundler) {
      let replaced = false;
      bundler.onResolve({ filter: new RegExp(`/${basename(from)}$`) }, ({ path, resolveDir, importer }) => {
        if (resolve(resolveDir, path) !== from || importer === to) return undefined;
        replaced = true;
        return { path: to };
      });
      bundler.onEnd(() => (replaced ? undefined : { errors: [{ text: `Nothing imports ${original}.` }] }));
    },
  };
}
