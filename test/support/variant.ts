import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";
import { root } from "./fixtures.ts";

/** The `worker` option of a server whose entry point wraps the real Worker, and has the same objects. */
export function variantOf(main) {
  const { bindings } = parse(readFileSync(join(root, "wrangler.toml"), "utf8")).durable_objects;
  return { main, objects: Object.fromEntries(bindings.map((binding) => [binding.name, binding.class_name])) };
}
