import { limits } from "../../core/protocol/limits.ts";
import type { Socket } from "../port.ts";

/** A cursor is a place in what its socket has been sent. The letter versions it. */
const cursorPattern = /^a([0-9a-z]{1,10})$/;

/**
 * Sends a frame that bears a cursor. `body` is the JSON of its other keys, so that it can be written once for many
 * sockets. The platform buffers without bound for a client that does not read, so one that falls too far behind on its
 * acks is disconnected.
 */
export function sendFrame(socket: Socket, type: string, id: string, body: string): void {
  const { sentBytes, acknowledgedBytes } = socket.meter;
  if (sentBytes - acknowledgedBytes > limits.unacknowledgedBytesMax) {
    socket.close(4008, "Too much was sent without an ack.");
    return;
  }
  const place = sentBytes + id.length + body.length;
  socket.meter = { sentBytes: place, acknowledgedBytes };
  socket.send(`{"type":"${type}","id":${JSON.stringify(id)},"cursor":"a${place.toString(36)}",${body}}`);
}

export function sendGap(socket: Socket, id: string, reason: string): void {
  sendFrame(socket, "gap", id, `"reason":${JSON.stringify(reason)}`);
}

export function sendError(socket: Socket, id: string | null, code: string, message: string, details = {}): void {
  socket.send(JSON.stringify({ type: "error", id, code, message, ...details }));
}

/** False if this socket was never sent such a cursor. */
export function acknowledge(socket: Socket, cursor: string): boolean {
  const place = Number.parseInt(cursorPattern.exec(cursor)?.[1] ?? "", 36);
  const { sentBytes, acknowledgedBytes } = socket.meter;
  if (!(place <= sentBytes)) return false;
  socket.meter = { sentBytes, acknowledgedBytes: Math.max(acknowledgedBytes, place) };
  return true;
}
