import { limits } from "../../../core/protocol/limits.ts";
import { type Cursor, formatCursor } from "../../../core/protocol/subscriptions/cursor.ts";
import type { Socket } from "../../../runtime/port.ts";

/*
 * Frames onto a socket, at a pace that its client can take. The platform buffers without bound for one that does not
 * read, so a client that has promised acks is made to wait, and one that has not is disconnected in the end.
 */

export interface Frame {
  type: "subscribed" | "readings" | "result" | "alert" | "gap";
  /** The JSON of the frame's keys beside `type`, `id` and `cursor`, so that it can be written once for many sockets. */
  body: string;
}

export const gapFrame = (reason: string): Frame => ({ type: "gap", body: `"reason":${JSON.stringify(reason)}` });

/** Whether the socket may be sent another frame. If not, an ack will change that, or it has just been closed. */
export function hasRoom(socket: Socket): boolean {
  const { sentBytes, acknowledgedBytes, acks } = socket.meter;
  const unacknowledged = sentBytes - acknowledgedBytes;
  if (unacknowledged < (acks ? limits.inFlightBytesMax : limits.unacknowledgedBytesMax)) return true;
  // One that acks gets that far only by asking for ever more, and reading none of it.
  if (!acks || unacknowledged > 4 * limits.unacknowledgedBytesMax)
    socket.close(4008, "Too much was sent without an ack. Resume by cursor.");
  return false;
}

export function send(socket: Socket, id: string, { type, body }: Frame, cursor: Omit<Cursor, "sentBytes">): void {
  const sentBytes = socket.meter.sentBytes + id.length + body.length;
  socket.meter = { ...socket.meter, sentBytes };
  socket.send(`{"type":"${type}","id":${JSON.stringify(id)},"cursor":"${formatCursor(cursor, sentBytes)}",${body}}`);
}

/** False if the socket was never sent so much. */
export function acknowledge(socket: Socket, { sentBytes }: Cursor): boolean {
  if (sentBytes > socket.meter.sentBytes) return false;
  if (sentBytes > socket.meter.acknowledgedBytes) socket.meter = { ...socket.meter, acknowledgedBytes: sentBytes };
  return true;
}

export function sendError(socket: Socket, id: string | null, code: string, message: string, details = {}): void {
  socket.send(JSON.stringify({ type: "error", id, code, message, ...details }));
  socket.meter = { ...socket.meter, errors: socket.meter.errors + 1 };
  if (socket.meter.errors >= limits.errorsPerSocketMax) socket.close(4008, "Too many errors. Resume by cursor.");
}
