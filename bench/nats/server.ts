import { spawnSync } from "node:child_process";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect } from "nats";
import { freePort } from "../harness/inspector.ts";
import { startPeer } from "../harness/peer-process.ts";
import { processClock } from "../harness/server-clock.ts";

/*
 * The peer. Both sides get the same bytes from one Node process over loopback, with as many readings under way.
 *
 *               bridgenet                                      NATS
 *   A reading   is parsed, checked against those before it     is not read. Only messages that have ids are checked
 *               and folded into a query.                       for duplicates.
 *   An ack      follows a commit to SQLite.                    follows a write to a file, which is synced later.
 *   A delivery  is matched, logged for resuming, written as    is core NATS: nothing is stored or acknowledged, and
 *               JSON, and paced by the subscriber's acks.      the bytes go out as they came.
 *   Threads     One, for the Worker and all its objects.       As many as there are cores.
 */

/** Undefined if `nats-server` is not on the path. */
export function natsVersion(): string | undefined {
  return spawnSync("nats-server", ["--version"], { encoding: "utf8" }).stdout?.trim();
}

/** A server on loopback with JetStream on disk, and the official client connected to it. */
export async function startNats() {
  const directory = mkdtempSync(join(tmpdir(), "bridgenet-nats-"));
  const [port, socketPort] = [await freePort(), await freePort()];
  const config = {
    listen: `127.0.0.1:${port}`,
    jetstream: { store_dir: directory },
    websocket: { listen: `127.0.0.1:${socketPort}`, no_tls: true },
    // It still pings each client once, soon after it connects.
    ping_interval: "1h",
  };
  writeFileSync(join(directory, "config.json"), JSON.stringify(config, null, 2));
  const peer = await startPeer("nats-server", ["-c", join(directory, "config.json")], {
    directory,
    readyText: "Server is ready",
  });
  const client = await connect({ servers: config.listen, reconnect: false, noAsyncTraces: true });
  return {
    client,
    socketUrl: new URL(`ws://${config.websocket.listen}/`),
    busyMs: processClock(peer.pid),
    async stop() {
      await client.close();
      await peer.stop();
    },
  };
}
