import { mkdtempSync } from "node:fs";
import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { eventually, useServer } from "../../support/server.ts";

const dataDirectory = mkdtempSync(join(tmpdir(), "bridgenet-test-"));
afterAll(() => rm(dataDirectory, { recursive: true, force: true }));
const api = useServer({ dataDirectory });

/** Miniflare keeps each of the bucket's files as a blob. */
async function blobs() {
  const paths = await readdir(dataDirectory, { recursive: true });
  return paths.filter((path) => /blobs[\\/]./.test(path)).map((path) => join(dataDirectory, path));
}

test("a damaged file is an error that names its time, and deleting the stream empties the bucket", async () => {
  const readings = [1, 2, 3].map((v) => ({ source: "a", time: `2024-05-0${v}T00:00:00Z`, v }));
  await api.send("s", readings);
  // A deletion moves the leaf's log to the bucket.
  await api.ok("DELETE", "/v1/streams/s/readings?where=v=3");
  const ask = () => api.request("POST", "/v1/sql", { sql: "SELECT SUM(v) AS total FROM s" });
  expect((await ask()).body.rows).toEqual([{ total: 3 }]);

  for (const path of await blobs()) await writeFile(path, (await readFile(path)).reverse());
  const message = expect.stringContaining("from 2024-05-01T00:00:00.000Z to 2024-05-02T00:00:00.001Z is damaged");
  expect(await ask()).toMatchObject({ status: 500, body: { code: "archive_damaged", message } });

  await api.ok("DELETE", "/v1/streams/s");
  await eventually(async () => expect(await blobs()).toEqual([]));
});
