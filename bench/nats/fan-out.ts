import { ok } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { linesOf } from "../harness/bodies.ts";
import { openSocket } from "../harness/lean-socket.ts";
import type { Side } from "../harness/rounds.ts";
import { type Protocol, type Reading, SocketGroup } from "../harness/socket-group.ts";
import type { Target } from "../harness/targets.ts";
import { natsVersion, startNats } from "./server.ts";

const subject = "motes";

/** Returns no sides if NATS is not installed. `goal` applies to the side that sends one message per reading. */
export function fanOutSides(sockets: number, goal: number): Side[] {
  if (!natsVersion()) return [];
  return [
    { label: "NATS, a message each", start: () => startFanOut(sockets, linesOf), goal },
    { label: "NATS, a message for each POST", start: () => startFanOut(sockets, (body) => [body]) },
  ];
}

async function startFanOut(sockets: number, messagesOf: (body: Buffer) => Iterable<Buffer>): Promise<Target> {
  const { client, socketUrl, busyMs, stop } = await startNats();
  const publisher: Target = {
    busyMs,
    async post(body) {
      for (const message of messagesOf(body)) client.publish(subject, message);
    },
    finish: stop,
  };
  const protocol = natsProtocol(socketUrl);
  const target = await new SocketGroup(protocol).connect(publisher, sockets);
  // After its one ping to each, the server sends nothing but messages.
  while (protocol.pinged() < sockets) await sleep(100);
  return target;
}

/** A frame holds as much as the server had waiting, and may end in the middle of a message. */
function natsProtocol(url: URL): Protocol & { pinged(): number } {
  let unread = "";
  let pinged = 0;
  return {
    pinged: () => pinged,
    connect(receive, subscribed) {
      let greeting: string | undefined = "";
      const socket = openSocket(url, (frame) => {
        if (greeting === undefined) return receive(frame);
        if (greeting === "") socket.send(`CONNECT {"verbose":false}\r\nSUB ${subject} 1\r\nPING\r\n`);
        greeting += frame;
        if (!greeting.includes("PONG\r\n")) return;
        subscribed();
        if (!greeting.includes("PING\r\n")) return;
        greeting = undefined;
        socket.send("PONG\r\n");
        pinged++;
      });
      return socket;
    },
    read(bytes) {
      const lines = (unread + bytes.toString("latin1")).split("\n");
      unread = lines.pop()!;
      return lines.flatMap((line): Reading[] => {
        if (line.startsWith("{")) return [JSON.parse(line)];
        ok(line.startsWith(`MSG ${subject} `), line);
        return [];
      });
    },
  };
}
