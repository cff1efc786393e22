import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { safeguards, sourceWithout } from "../../../sim/experiments/safeguards/list.ts";

test("every safeguard that the experiment takes out is still where it looks", () => {
  for (const cut of safeguards.flatMap(({ cuts }) => cuts)) {
    const changed = sourceWithout(readFileSync(new URL(`../../../${cut.file}`, import.meta.url), "utf8"), cut);
    const lines = changed.slice(changed.indexOf(`\n  ${cut.method}(`) + 1).split("\n");
    expect(lines[0]).toContain(`{ return ${cut.value};`);
  }
});
