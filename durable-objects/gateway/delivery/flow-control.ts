import { limits } from "../../../core/protocol/limits.ts";
import { type Cursor, formatCursor } from "../../../core/protocol/subscriptions/cursor.ts";
import type { Socket } from "../../../runtime/port.ts";

/**
 * Sends frames at a pace that the client can take. The platform buffers without bound for a client that does not read.
 * So sending pauses for a client that has promised acks, and one that has not is disconnected past a limit.
 */

export interface Frame {
  type: "subscribed" | "readings" | "result" | "alert" | "gap" | "live";
  /** The JSON of the frame's keys beside `type`, `id` and `cursor`, so that it can be written once for many sockets. */
  body: string;
}

export const gapFrame = (reason: string): Frame => ({ type: "gap", body: `"reason":${JSON.stringify(reason)}` });

/** Whether the socket may be sent another frame. If not, it must wait for an ack, or this call has closed it. */
export function hasRoom(socket: Socket): boolean {
  const { sentBytes, acknowledgedBytes, acks } = socket.meter;
  const unacknowledged = sentBytes - acknowledgedBytes;
  if (unacknowledged < (acks ? limits.inFlightBytesMax : limits.unacknowledgedBytesMax)) return true;
  // A client that acks gets this far only by subscribing again and again while it reads nothing.
  if (!acks || unacknowledged > 4 * limits.unacknowledgedBytesMax)
    socket.close(4008, "Too much was sent without an ack. Resume by cursor.");
  return false;
}

export function send(socket: Socket, id: string, { type, body }: Frame, cursor: Omit<Cursor, "sentBytes">): void {
  const sentBytes = socket.meter.sentBytes + id.length + body.length;
  socket.meter = { ...socket.meter, sentBytes };
  socket.send(
    `{"type":"${type}","id":${JSON.stringify(id)},"cursor":"${formatCursor(cursor, sentBytes)}"${body && ","}${body}}`,
  );
}

/** False if the cursor claims more bytes than the socket was sent. */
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
