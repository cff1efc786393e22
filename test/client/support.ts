import { WebSocketServer } from "ws";
import { Bridgenet } from "../../client/node.ts";
import { listen } from "../cli/cli.ts";
import { token } from "../support/server.ts";

export const clientOf = ({ url }, options = {}) => new Bridgenet({ url, token, ...options });

export async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

/** Reads a subscription in the background. Resolves once it has begun. */
export async function record(subscription) {
  const iterator = subscription[Symbol.asyncIterator]();
  const messages = [(await iterator.next()).value];
  const ended = (async () => {
    for await (const message of iterator) messages.push(message);
  })();
  ended.catch(() => {});
  const of = (type) => messages.filter((message) => message.type === type);
  return { messages, ended, of, readings: () => of("readings").flatMap(({ readings }) => readings) };
}

/** A stand-in whose sockets each get the next script, once they subscribe. */
export async function scriptedSockets(scripts) {
  const { server, url } = await listen();
  const heard = [];
  const sockets = [];
  new WebSocketServer({ server }).on("connection", (socket) =>
    socket.on("message", (data) => {
      heard.push(String(data) === "ping" ? { type: "ping" } : JSON.parse(data));
      if (heard.at(-1).type !== "subscribe") return;
      for (const frame of scripts[sockets.push(socket) - 1] ?? []) socket.send(JSON.stringify(frame));
    }),
  );
  return { url, sockets, heard: (type) => heard.filter((frame) => frame.type === type) };
}
