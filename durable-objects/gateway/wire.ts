import { limits } from "../../core/protocol/limits.ts";
import { numberEnding, sortable, under } from "../kit/keys.ts";
import type { Records } from "../kit/records.ts";
import type { Port, Socket } from "../port.ts";

const prefix = "held/";
/** A cursor is a place in what its socket has been sent. The letter versions it. */
const cursorPattern = /^a([0-9a-z]{1,10})$/;

export interface Frame {
  type: "subscribed" | "readings" | "result" | "gap";
  /** The JSON of the frame's keys beside `type`, `id` and `cursor`, so that it can be written once for many sockets. */
  body: string;
  /** A newer one will follow, so a slow client does without. */
  skippable?: boolean;
}

export const gapFrame = (reason: string): Frame => ({ type: "gap", body: `"reason":${JSON.stringify(reason)}` });

export function sendError(socket: Socket, id: string | null, code: string, message: string, details = {}): void {
  socket.send(JSON.stringify({ type: "error", id, code, message, ...details }));
}

/**
 * Sends frames at a pace that the client can take. The platform buffers without bound for one that does not read, so
 * a client that has promised acks has its frames held in storage, and one that has not is disconnected in the end.
 */
export class Wire {
  readonly #records: Records;
  readonly #subscribed: (socketId: string) => Iterable<string>;

  /** `subscribed` gives the ids of a socket's subscriptions. */
  constructor(port: Port, records: Records, subscribed: (socketId: string) => Iterable<string>) {
    this.#records = records;
    this.#subscribed = subscribed;
    for (const key of records.keys(under(prefix))) if (!port.socket(key.split("/")[1]!)) records.delete(key);
  }

  send(socket: Socket, id: string, frame: Frame): void {
    const { sentBytes, acknowledgedBytes, heldBytes } = socket.meter;
    const unacknowledged = sentBytes - acknowledgedBytes;
    if (heldBytes === null) {
      if (unacknowledged > limits.unacknowledgedBytesMax) socket.close(4008, "Too much was sent without an ack.");
      else transmit(socket, id, frame);
    } else if (heldBytes === 0 && unacknowledged < limits.inFlightBytesMax) transmit(socket, id, frame);
    else if (heldBytes > limits.heldBytesMax) this.#giveUp(socket);
    else if (!frame.skippable) this.#hold(socket, id, frame);
  }

  /** The client will ack, so from now on frames may be held for it. */
  expectAcks(socket: Socket): void {
    socket.meter = { ...socket.meter, heldBytes: socket.meter.heldBytes ?? 0 };
  }

  /** False if this socket was never sent such a cursor. */
  acknowledge(socket: Socket, cursor: string): boolean {
    const place = Number.parseInt(cursorPattern.exec(cursor)?.[1] ?? "", 36);
    const { sentBytes, acknowledgedBytes, heldBytes } = socket.meter;
    if (!(place <= sentBytes)) return false;
    socket.meter = { ...socket.meter, acknowledgedBytes: Math.max(acknowledgedBytes, place) };
    if (heldBytes) this.#release(socket);
    return true;
  }

  forget(socketId: string): void {
    this.#records.deleteRange(under(`${prefix}${socketId}/`));
  }

  #hold(socket: Socket, id: string, { type, body }: Frame): void {
    const queue = `${prefix}${socket.id}/`;
    const last = this.#records.last(under(queue));
    this.#records.add(queue + sortable(last === undefined ? 0 : numberEnding(last) + 1), { id, type, body });
    socket.meter = { ...socket.meter, heldBytes: socket.meter.heldBytes! + body.length };
  }

  #release(socket: Socket): void {
    const ids = new Set(this.#subscribed(socket.id));
    for (const key of this.#records.walk(under(`${prefix}${socket.id}/`))) {
      if (socket.meter.sentBytes - socket.meter.acknowledgedBytes >= limits.inFlightBytesMax) return;
      const { id, ...frame } = this.#records.get<Frame & { id: string }>(key)!;
      this.#records.delete(key);
      socket.meter = { ...socket.meter, heldBytes: socket.meter.heldBytes! - frame.body.length };
      if (ids.has(id)) transmit(socket, id, frame);
    }
  }

  /** What was held makes way for a gap in each subscription. */
  #giveUp(socket: Socket): void {
    this.forget(socket.id);
    socket.meter = { ...socket.meter, heldBytes: 0 };
    for (const id of this.#subscribed(socket.id)) this.#hold(socket, id, gapFrame("The client fell too far behind."));
  }
}

function transmit(socket: Socket, id: string, { type, body }: Frame): void {
  const sentBytes = socket.meter.sentBytes + id.length + body.length;
  socket.meter = { ...socket.meter, sentBytes };
  socket.send(`{"type":"${type}","id":${JSON.stringify(id)},"cursor":"a${sentBytes.toString(36)}",${body}}`);
}
