import { Bridgenet } from "../../client/node.ts";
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
