import { expect, test } from "vitest";
import { environmentFor, run } from "../support/cli.ts";
import { eventually, useServer } from "../support/server.ts";

const api = useServer({ wan: true });
const bridgenet = (...words) => run(words, { env: environmentFor(api) });

test("sources are said to be missing while a leaf is lost, until it is abandoned", async () => {
  await api.stream("fridge", { region: "oc" });
  await api.send("fridge", { source: "before", v: 1 });
  await api.ok("PUT", "/dev/regions/oc", { down: true });
  await api.send("fridge", { source: "during", v: 2 });
  const warned = { code: 0, stdout: expect.stringContaining("during"), stderr: expect.stringContaining("are missing") };
  expect(await bridgenet("sources", "fridge")).toMatchObject(warned);

  const tried = await bridgenet("tree", "fridge", "--abandon", "cell-1", "--dry-run");
  expect(tried.stdout).toMatch(/^Abandoning cell-1 would lose .* replaced at \d{4}-/);
  expect(await bridgenet("sources", "fridge", "during")).toMatchObject(warned);

  const done = await bridgenet("tree", "fridge", "--abandon", "cell-1", "--json");
  expect(done.values).toMatchObject([{ cell: "cell-1", dryRun: false }]);
  await eventually(async () =>
    expect(await bridgenet("sources", "fridge", "--json")).toMatchObject({ stderr: "", values: [{ id: "during" }] }),
  );
});
