import { strictEqual } from "node:assert";
import { ackEveryCharacters } from "../../client/subscribe/subscription.ts";
import { openSocket } from "./lean-socket.ts";
import { type Protocol, SocketGroup } from "./socket-group.ts";
import { type Target, token } from "./targets.ts";

const readingsKey = Buffer.from(',"readings":');

/**
 * Subscribes sockets to all raw readings, on a server that sends bridgenet's frames. They ack as the client library
 * does.
 */
export function withSubscribers(target: Target & { url: string }, sockets: number): Promise<Target> {
  const search = new URLSearchParams({ token, sql: "SELECT * FROM motes", ack: "true" });
  return new SocketGroup(protocolAt(new URL(`/v1/subscribe?${search}`, target.url))).connect(target, sockets);
}

function protocolAt(url: URL): Protocol {
  return {
    connect(receive, subscribed) {
      // A random start, so that the sockets do not all ack the same frame.
      let unacknowledged = Math.random() * ackEveryCharacters;
      const socket = openSocket(url, (frame) => {
        const headingEnd = frame.indexOf(readingsKey);
        if (headingEnd < 0) {
          strictEqual(JSON.parse(String(frame)).type, "subscribed", String(frame));
          return subscribed();
        }
        receive(frame.subarray(headingEnd + readingsKey.length, -1));
        unacknowledged += frame.length;
        if (unacknowledged < ackEveryCharacters) return;
        unacknowledged = 0;
        const { id, cursor } = JSON.parse(`${frame.subarray(0, headingEnd)}}`);
        socket.send(JSON.stringify({ type: "ack", id, cursor }));
      });
      return socket;
    },
    read: (bytes) => JSON.parse(String(bytes)),
  };
}
