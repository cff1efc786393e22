import { existsSync, readdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const folder = new URL("../../../shared/data/", import.meta.url);

/** Other people's data, which the repository does not hold. Without it, the test that asks is skipped. */
export function sharedData({ skip }) {
  skip(!existsSync(folder), "../shared/data is absent");
  return {
    path: (name) => fileURLToPath(new URL(name, folder)),
    read: (name) => readFileSync(new URL(name, folder)),
    list: (name) => readdirSync(new URL(name, folder)).sort(),
  };
}
