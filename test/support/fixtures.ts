import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { WebSocketServer } from "ws";

export const root = fileURLToPath(new URL("../../", import.meta.url));

/** A directory with these files in it, until the test ends. */
export function directoryWith(files = {}) {
  const directory = mkdtempSync(join(tmpdir(), "bridgenet-cli-"));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(directory, name), content);
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** A fake HTTP server, for behaviour that the real one cannot be made to show on demand. */
export async function listen(handler?) {
  const server = createServer(handler);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  const { port } = server.address();
  return { server, port, url: `http://127.0.0.1:${port}` };
}

/** A fake WebSocket server that runs the next script on each socket that subscribes. */
export async function scriptedSockets(scripts) {
  const { server, url } = await listen();
  const received = [];
  const sockets = [];
  const paths = [];
  new WebSocketServer({ server }).on("connection", (socket, request) =>
    socket.on("message", (data) => {
      received.push(String(data) === "ping" ? { type: "ping" } : JSON.parse(data));
      if (received.at(-1).type !== "subscribe") return;
      paths.push(request.url);
      for (const frame of scripts[sockets.push(socket) - 1] ?? []) socket.send(JSON.stringify(frame));
    }),
  );
  return { url, sockets, paths, received: (type) => received.filter((frame) => frame.type === type) };
}
