// Builds the command line once for a test run, which starts it hundreds of times. From source, each start would spend
// most of its time loading TypeScript. The tests of the docs and of the package run it from source, as users do.
import { mkdir, mkdtemp, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("../../", import.meta.url));

const fromSource = {
  name: "from-source",
  setup({ onLoad }) {
    // The build needs no loader for TypeScript.
    onLoad({ filter: /[\\/]cli[\\/]typescript\.js$/ }, () => ({ contents: "" }));
    // Modules find the project's files from where their source is. `launch.ts` is left to find the host's build.
    onLoad({ filter: /\.ts$/ }, async ({ path }) => {
      if (path === join(root, "cli/serve/launch.ts")) return undefined;
      const source = await readFile(path, "utf8");
      return { contents: source.replaceAll("import.meta.url", JSON.stringify(pathToFileURL(path))), loader: "ts" };
    });
  },
};

export default async function setup(project) {
  // Inside the project, so that the build finds its packages.
  await mkdir(join(root, "dist"), { recursive: true });
  const outdir = await mkdtemp(join(root, "dist/cli-"));
  const buildCli = () =>
    build({
      absWorkingDir: root,
      entryPoints: ["cli/bridgenet.js", "cli/serve/start-host.js"],
      entryNames: "[name]",
      outdir,
      bundle: true,
      splitting: true,
      format: "esm",
      platform: "node",
      target: "es2023",
      // These use `require`, or find files of their own.
      external: ["commander", "esbuild", "miniflare", "ws"],
      plugins: [fromSource],
    });
  await buildCli();
  project.onTestsRerun(buildCli);
  project.provide("cli", join(outdir, "bridgenet.js"));
  return () => rm(outdir, { recursive: true });
}
