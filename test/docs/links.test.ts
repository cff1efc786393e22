import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../support/fixtures.ts";
import { pages, textOf } from "./markdown.ts";

const sourceFolders =
  "bench cli client cluster control core dashboard docs durable-objects ingest runtime sim test workers".split(" ");
const pathPattern = new RegExp(`(?<![\\w./-])(?:${sourceFolders.join("|")})/[\\w./-]*`, "g");

const exists = (path) => existsSync(join(root, path));
/** Blocks are left out: they hold comments that look like headings, and files that the reader is to create. */
const proseOf = (page) => textOf(page).replace(/^ *```.*?^ *```$/gms, "");
const codeSpansIn = (text) => [...text.matchAll(/`([^`]+)`/g)].map(([, code]) => code);

function anchorsOf(page) {
  return proseOf(page)
    .match(/^#+ .*/gm)
    .map((heading) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .trim()
        .replaceAll(" ", "-"),
    );
}

function linksOf(page) {
  return [...proseOf(page).matchAll(/\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)/g)].map(([link, file, anchor]) => ({
    link,
    target: file === "" ? page : join(dirname(page), file),
    anchor,
  }));
}

test.each(pages)("the links in %s lead to files and headings that exist", (page) => {
  const leads = ({ target, anchor }) => exists(target) && (anchor === "" || anchorsOf(target).includes(anchor));
  expect(linksOf(page).filter((link) => !leads(link))).toEqual([]);
});

test.each(pages)("the paths that %s cites exist", (page) => {
  const paths = codeSpansIn(proseOf(page)).flatMap((code) => code.match(pathPattern) ?? []);
  // vitest is given a test's path without its ending.
  expect(paths.filter((path) => !exists(path) && !exists(`${path}.test.ts`))).toEqual([]);
});

test("the README links to every page", () => {
  const linked = linksOf("README.md").map(({ target }) => target);
  expect(pages.filter((page) => page !== "README.md" && !linked.includes(page))).toEqual([]);
});

test("the README's map has every source folder and every role, and each subfolder that it names exists", () => {
  const rows = textOf("README.md").match(/^\| `[\w/-]+\/`.*/gm);
  const named = rows.flatMap((row) => {
    const [first, ...others] = codeSpansIn(row).filter((code) => code.endsWith("/"));
    // A folder after the first is given from the root, from inside the first, or from beside it.
    const resolve = (folder) => ["", first, dirname(first)].map((base) => join(base, folder)).findLast(exists);
    return [first, ...others.map((folder) => resolve(folder) ?? folder)];
  });
  expect(named.filter((folder) => !exists(folder))).toEqual([]);

  const roles = readdirSync(join(root, "durable-objects"), { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => `durable-objects/${name}`);
  const wanted = [...sourceFolders.filter((folder) => !["docs", "durable-objects"].includes(folder)), ...roles];
  expect(wanted.filter((folder) => !named.includes(`${folder}/`))).toEqual([]);
});
