import { once } from "node:events";
import { join } from "node:path";
import { expect, test } from "vitest";
import { all, clientOf } from "../../client/support.ts";
import { Run, serve } from "../../support/cli.ts";
import { directoryWith, root } from "../../support/fixtures.ts";
import { Api, eventually, token } from "../../support/server.ts";
import { variantOf } from "../../support/variant.ts";

const hourMs = 3_600_000;
const firstMs = Date.UTC(2024, 0, 31);
const perHour = 150;
const sql = "SELECT COUNT(*) AS n, SUM(id) AS ids FROM crash WINDOW 1h";

/** One hour's readings, each with an id of its own, in the order in which they are read back. */
const readingsOf = (hour) =>
  Array.from({ length: perHour }, (_, index) => ({
    source: `s${index % 3}`,
    time: new Date(firstMs + hour * hourMs + index * 1000).toISOString(),
    id: hour * perHour + index,
  }));

const windowOf = (hour) => ({
  start: new Date(firstMs + hour * hourMs).toISOString(),
  complete: true,
  rows: [{ n: perHour, ids: readingsOf(hour).reduce((sum, { id }) => sum + id, 0) }],
});

/** The stalling Worker on workerd, which can be killed and started again on the same data. */
class Server extends Api {
  dataDirectory = directoryWith();
  /** Takes what Miniflare cannot clean up after SIGKILL. */
  #temporary = directoryWith();
  #process;

  async start() {
    const worker = variantOf("test/workers/variants/stalling-bucket-worker.ts");
    const options = JSON.stringify({ port: 0, token, dataDirectory: this.dataDirectory, worker });
    const script = join(root, "test/cli/serve/serve-variant.js");
    this.#process = new Run(process.execPath, [script, options], { env: { TMPDIR: this.#temporary } });
    await Promise.race([once(this.#process.child.stdout, "data"), this.#process.ended]);
    this.url = this.#process.stdout.trim();
    expect(this.url, this.#process.stderr).toMatch(/^http/);
  }

  /** Has `cause` lead to a bucket call that hangs. Resolves with its key, and whether the bucket has that file. */
  async stall(call, cause) {
    await this.ok("PUT", "/stall", { skip: 0, ...call });
    await cause();
    return eventually(async () => {
      const stalled = await this.ok("GET", "/stall");
      expect(stalled.stalledKey, JSON.stringify(call)).not.toBeNull();
      return stalled;
    });
  }

  async kill() {
    this.#process.signalGroup("SIGKILL");
    await this.#process.ended;
  }
}

test("SIGKILL during a segment's write, a compaction and a backfill loses and repeats nothing", async () => {
  const server = new Server();
  const hours = [];
  async function sendHours(count) {
    for (let sent = 0; sent < count; sent++) {
      const hour = hours.push(hours.length) - 1;
      expect(await server.send("crash", readingsOf(hour))).toMatchObject({ accepted: perHour });
    }
  }
  const indexedKeys = async () => (await all(clientOf(server).streams.files("crash"))).map(({ key }) => key);
  const compacted = () =>
    eventually(async () => {
      const { archive } = await server.ok("GET", "/v1/streams/crash");
      expect(archive).toMatchObject({ readings: hours.length * perHour, uncompacted: 0 });
    });
  async function expectEachOnce(api, queries) {
    expect(await all(clientOf(api).readings.list("crash"))).toEqual(hours.flatMap(readingsOf));
    expect(await clientOf(api).sql(sql)).toMatchObject({ complete: true, results: hours.map(windowOf) });
    for (const query of queries)
      await eventually(async () => expect(await api.results(query), query).toMatchObject(hours.map(windowOf)));
  }

  await server.start();
  await server.stream("crash", { clock: "manual", epoch: "100ms" });
  await server.query("before", sql);
  const writes = [
    { ending: ".log", done: false },
    { ending: ".log", done: true },
    // One file of the compaction is written, and then another whose reply never comes.
    { ending: ".parquet", done: true, skip: 1 },
  ];
  for (const write of writes) {
    const { stalledKey, isStored } = await server.stall({ method: "put", ...write }, () => sendHours(4));
    expect(isStored).toBe(write.done);
    expect(await indexedKeys()).not.toContain(stalledKey);
    await server.seal("crash", firstMs + hours.length * hourMs);
    await server.kill();
    await server.start();
    await expectEachOnce(server, ["before"]);
    await compacted();
  }

  // Its own WHERE keeps it from sharing the panes of the first query.
  const later = { sql: sql.replace("WINDOW", "WHERE id >= 0 WINDOW"), backfill: "all" };
  const fileCount = (await indexedKeys()).length;
  await server.stall({ method: "get", ending: ".parquet", skip: Math.floor(fileCount / 2) }, () =>
    server.ok("PUT", "/v1/queries/after", later),
  );
  await eventually(async () => {
    const { backfill } = await server.ok("GET", "/v1/queries/after");
    expect([backfill.done, backfill.progress > 0]).toEqual([false, true]);
  });
  await server.kill();

  const real = await serve(["--port", "0", "--data", server.dataDirectory], { env: { BRIDGENET_TOKEN: token } });
  const api = new Api(real.url);
  await eventually(async () => expect((await api.ok("GET", "/v1/queries/after")).backfill.done).toBe(true));
  await expectEachOnce(api, ["before", "after"]);
});
