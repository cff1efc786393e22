import { second } from "../../support/world.ts";

export const types = (socket) => socket.frames.map(({ type }) => type);
export const cursorOf = (socket) => socket.frames.findLast(({ cursor }) => cursor).cursor;
export const sorted = (numbers) => numbers.toSorted((left, right) => left - right);

export async function untilFrame(world, socket, type) {
  for (let waited = 0; !types(socket).includes(type); waited++) {
    if (waited === 1200) throw new Error(`No ${type} frame came. The last is ${JSON.stringify(socket.frames.at(-1))}.`);
    await world.pass(100);
  }
  await world.pass(second);
  return socket;
}

/** Subscribes, and returns once the past has been sent. */
export async function caughtUp(world, parameters) {
  return untilFrame(world, await world.subscribe(parameters), "live");
}

/** Acknowledges until no more comes. */
export async function acknowledgeAll(world, socket) {
  for (let heard = 0; heard < socket.frames.length; await world.pass(5 * second)) {
    heard = socket.frames.length;
    world.worker.sendFrame(socket, { type: "ack", id: "default", cursor: cursorOf(socket) });
  }
}
