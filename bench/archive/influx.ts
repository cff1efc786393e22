import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { freePort } from "../harness/inspector.ts";
import { startPeer } from "../harness/peer-process.ts";
import { until } from "./store.ts";

/** Undefined if `influxd` is not on the path. */
export function influxVersion(): string | undefined {
  return spawnSync("influxd", ["version"], { encoding: "utf8" }).stdout?.match(/InfluxDB \S+/)?.[0];
}

/** InfluxDB 1 on loopback and on one thread, with an empty database. It reports to nobody. */
export async function startInflux() {
  const directory = mkdtempSync(join(tmpdir(), "bridgenet-influx-"));
  const [address, backupAddress] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
  const wal = join(directory, "wal");
  const config = {
    // Debian's build reads the first of these, and InfluxData's the second.
    "reporting-enabled": false,
    "reporting-disabled": true,
    "bind-address": backupAddress,
    meta: { dir: join(directory, "meta") },
    data: {
      dir: join(directory, "data"),
      "wal-dir": wal,
      "cache-snapshot-write-cold-duration": "2s",
      "query-log-enabled": false,
    },
    monitor: { "store-enabled": false },
    http: { "bind-address": address, "log-enabled": false },
  };
  writeFileSync(join(directory, "config.toml"), stringify(config));
  const peer = await startPeer("influxd", ["run", "-config", join(directory, "config.toml")], {
    directory,
    readyText: "Listening for signals",
    env: { PATH: process.env.PATH, HOME: directory, GOMAXPROCS: "1" },
  });

  const post = async (path: string, body: string | URLSearchParams) => {
    const response = await fetch(`http://${address}${path}?db=bench&epoch=ms`, { method: "POST", body });
    const text = await response.text();
    if (!response.ok) throw new Error(`InfluxDB's ${path}: ${text}`);
    return text;
  };
  const query = async (q: string) => JSON.parse(await post("/query", new URLSearchParams({ q }))).results[0];
  await query("CREATE DATABASE bench");
  const isEmpty = (name: string) => !statSync(join(wal, name), { throwIfNoEntry: false })?.size;
  const logFiles = () =>
    readdirSync(wal, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".wal"));
  return {
    query,
    write: (body: string) => post("/write", body),
    /** Waits until all that was written has left the log for InfluxDB's own columnar files. */
    flushed: () => until("InfluxDB has written its files", 500, async () => logFiles().every(isEmpty)),
    stop: peer.stop,
  };
}
