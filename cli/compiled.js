// Runs the command line's TypeScript from a compiled copy, which starts several times sooner than the source does. The
// copy is made on first use, and again after any change to the source.
import { createHash } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const root = fileURLToPath(new URL("../", import.meta.url));
/** An installed package keeps its copies beside it, and leaves its own folder as it was. */
const modules = basename(dirname(root)) === "node_modules" ? dirname(root) : join(root, "node_modules");
const copies = join(modules, ".cache/bridgenet");
const sources = ["cli", "client", "core", "runtime", "cluster", "ingest", "control", "durable-objects", "workers"];
const entries = ["main.ts", "serve/host.ts"];
/** A command that is running may still load parts of an older copy. */
const oldCopyMs = 86_400_000;

/** `entry` is one of `entries`. */
export async function run(entry) {
  // Taking the stamp looks at every file, so the server that a command starts inherits it.
  process.env.BRIDGENET_SOURCE_STAMP ??= stampOfSources();
  const copy = join(copies, process.env.BRIDGENET_SOURCE_STAMP);
  if (existsSync(copy) || (await compile(copy))) {
    await import(pathToFileURL(join(copy, entry.replace(/ts$/, "mjs"))).href);
  } else {
    await import(new URL("typescript.js", import.meta.url).href);
    await import(new URL(entry, import.meta.url).href);
  }
}

/** A text that depends on the source alone, made once for each state of that. */
export async function remembered(name, make) {
  const file = join(copies, `${process.env.BRIDGENET_SOURCE_STAMP ?? stampOfSources()}-${name}`);
  if (existsSync(file)) return readFileSync(file, "utf8");
  const text = await make();
  try {
    mkdirSync(copies, { recursive: true });
    writeFileSync(`${file}.${process.pid}`, text);
    renameSync(`${file}.${process.pid}`, file);
  } catch {
    // There is nowhere to write.
  }
  return text;
}

function stampOfSources() {
  const files = sources.flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true }).map((file) => join(folder, file)),
  );
  const hash = createHash("sha256").update(root);
  for (const file of ["package.json", ...files.sort()]) {
    const { size, ctimeMs } = statSync(join(root, file), { throwIfNoEntry: false }) ?? {};
    hash.update(`${file} ${size} ${ctimeMs}\n`);
  }
  return hash.digest("hex").slice(0, 16);
}

/** False if there is nowhere to write. Of two commands that compile at once, the first to finish stands. */
async function compile(copy) {
  let draft;
  try {
    mkdirSync(copies, { recursive: true });
    draft = mkdtempSync(join(copies, "draft-"));
  } catch {
    return false;
  }
  try {
    const { build } = await import("esbuild");
    await build({
      entryPoints: entries.map((entry) => join(root, "cli", entry)),
      outdir: join(draft, "copy"),
      outExtension: { ".js": ".mjs" },
      bundle: true,
      splitting: true,
      platform: "node",
      format: "esm",
      target: "es2023",
      tsconfigRaw: {},
      plugins: [inPlace],
    });
    if (!existsSync(copy)) renameSync(join(draft, "copy"), copy);
    for (const other of readdirSync(copies).map((name) => join(copies, name))) {
      if (statSync(other).mtimeMs < Date.now() - oldCopyMs) rmSync(other, { recursive: true, force: true });
    }
  } catch (error) {
    if (!error.syscall) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return existsSync(copy);
}

/** Leaves each module believing that it is where its source is, by which it finds other files and packages. */
const inPlace = {
  name: "in place",
  setup(build) {
    build.onResolve({ filter: /^(commander|esbuild|miniflare|ws)$/ }, ({ path }) => ({
      path: import.meta.resolve(path),
      external: true,
    }));
    build.onLoad({ filter: /\.[jt]s$/ }, ({ path }) => {
      if (!path.startsWith(join(root, "cli") + sep)) return undefined;
      const contents = readFileSync(path, "utf8").replaceAll(/import\.meta\.url/g, JSON.stringify(pathToFileURL(path)));
      return { contents, loader: "ts" };
    });
  },
};
