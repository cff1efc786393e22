import type { Region } from "../../core/protocol/regions.ts";
import type { Socket, SocketState } from "../port.ts";

/** The object's name is here too, for when a socket wakes it. */
export type Attachment = Pick<Socket, "id" | "region" | "meter"> & { object: string };

/** There must be only one for each WebSocket, since it keeps the meter at hand. */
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
