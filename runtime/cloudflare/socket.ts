import type { Region } from "../../core/protocol/regions.ts";
import type { Socket, SocketState } from "../port.ts";

/** Includes the object's name, which an object that a socket wakes has no other way to learn. */
export type Attachment = Pick<Socket, "id" | "region" | "meter"> & { object: string };

/** Wraps a WebSocket. Make only one for each, since it caches the attachment. */
export class PlatformSocket implements Socket {
  readonly id: string;
  readonly region: Region;
  readonly #webSocket: WebSocket;
  #attachment: Attachment;

  constructor(webSocket: WebSocket, attachment: Attachment) {
    this.id = attachment.id;
    this.region = attachment.region;
    this.#webSocket = webSocket;
    this.#attachment = attachment;
  }

  get open(): boolean {
    return this.#webSocket.readyState === WebSocket.OPEN;
  }

  get meter(): SocketState {
    return this.#attachment.meter;
  }

  set meter(meter: SocketState) {
    this.#attachment.meter = meter;
    this.#webSocket.serializeAttachment(this.#attachment);
  }

  send(text: string): void {
    if (this.open) this.#webSocket.send(text);
  }

  close(code: number, reason: string): void {
    if (this.#webSocket.readyState !== WebSocket.CLOSED) this.#webSocket.close(code, reason);
  }
}
