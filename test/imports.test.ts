import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";

const root = fileURLToPath(new URL("..", import.meta.url));
const layers = [["workers"], ["durable-objects/cell"], ["ingest", "control"], ["cluster"], ["runtime"], ["core"]];

/** Lints a scratch project under this one's rules. Each pair is a file and what it imports. Returns the files refused. */
function refused(imports, rule) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "bridgenet-imports-")));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const file of ["biome.json", "determinism.grit", ".gitignore", "package.json"])
    copyFileSync(join(root, file), join(folder, file));
  for (const [file, imported] of imports) {
    mkdirSync(join(folder, dirname(file)), { recursive: true });
    const source = `import type { A } from "${relative(dirname(file), imported).replace(/^(?!\.)/, "./")}";`;
    writeFileSync(join(folder, file), `${source}\nexport type B = A;\n`);
  }
  const biome = join(root, "node_modules/.bin/biome");
  const { stdout } = spawnSync(biome, ["lint", "--reporter=github", "--max-diagnostics=none"], {
    cwd: folder,
    encoding: "utf8",
  });
  return [...stdout.matchAll(new RegExp(`${rule},file=([^,]+)`, "g"))].map(([, file]) => relative(folder, file)).sort();
}

test("the linter lets a layer import only the layers below it", () => {
  const folders = layers.flatMap((names, depth) => names.map((name) => ({ name, depth })));
  const imports = folders.flatMap((from) =>
    folders
      .filter((to) => to !== from)
      .map((to, index) => [`${from.name}/file${index}.ts`, `${to.name}/other.ts`, to.depth <= from.depth]),
  );
  const upward = imports.filter(([, , forbidden]) => forbidden).map(([file]) => file);
  expect(refused(imports, "noRestrictedImports")).toEqual(upward.sort());
});

test("the linter keeps one role from importing another", () => {
  const imports = [
    ["durable-objects/cell/log/foreign.ts", "durable-objects/gateway/gateway.ts"],
    ["durable-objects/cell/log/own.ts", "durable-objects/cell/leaf.ts"],
  ];
  expect(refused(imports, "noRestrictedImports")).toEqual(["durable-objects/cell/log/foreign.ts"]);
});

test("the linter refuses a cycle, even of types alone", () => {
  const imports = [
    ["sim/a.ts", "sim/b.ts"],
    ["sim/b.ts", "sim/a.ts"],
    ["sim/c.ts", "sim/a.ts"],
  ];
  expect(refused(imports, "noImportCycles")).toEqual(["sim/a.ts", "sim/b.ts"]);
});
