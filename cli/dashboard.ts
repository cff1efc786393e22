import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const sources = fileURLToPath(new URL("../dashboard/", import.meta.url));

/** The dashboard's files by their paths, such as `assets/main.js`. Nothing is written to disk. */
export async function dashboardFiles(): Promise<Map<string, Uint8Array>> {
  const { outputFiles } = await build({
    absWorkingDir: sources,
    entryPoints: [
      { in: "index.html", out: "index" },
      { in: "icon.svg", out: "assets/icon" },
      { in: "main.tsx", out: "assets/main" },
      { in: "styles/main.css", out: "assets/main" },
    ],
    loader: { ".html": "copy", ".svg": "copy" },
    outdir: sources,
    allowOverwrite: true,
    write: false,
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2023",
    // Given here because esbuild ignores a tsconfig.json under node_modules, where an installed package is.
    tsconfigRaw: { compilerOptions: { jsx: "react-jsx", jsxImportSource: "preact", verbatimModuleSyntax: true } },
  });
  return new Map(outputFiles.map(({ path, contents }) => [relative(sources, path).replaceAll(sep, "/"), contents]));
}

/** Writes the Worker's static assets to `outDirectory`, and nowhere else. */
export async function buildDashboard(outDirectory: string): Promise<void> {
  for (const [path, contents] of await dashboardFiles()) {
    const file = join(outDirectory, path);
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, contents);
  }
}
