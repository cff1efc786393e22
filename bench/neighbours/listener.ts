import { once } from "node:events";
import WebSocket from "ws";

const headBytes = 600;

/** A subscriber that acks every frame and reads only its head, so that large results do not hold up the load beside it. */
export class Listener {
  /** The codes of the errors that ended subscriptions which had begun. */
  readonly ended: string[] = [];
  readonly #socket: WebSocket;
  readonly #waiting = new Map<string, (answer: string) => void>();
  #lastId = 0;

  private constructor(socket: WebSocket, onFrame: (head: string, frame: Buffer) => void) {
    this.#socket = socket;
    socket.on("message", (frame: Buffer) => {
      const head = frame.toString("utf8", 0, headBytes);
      const [, type, id, cursor] = /^\{"type":"(\w+)","id":"(\w+)",(?:"cursor":"([^"]+)")?/.exec(head)!;
      if (cursor) socket.send(JSON.stringify({ type: "ack", id, cursor }));
      if (type !== "subscribed" && type !== "error") return onFrame(head, frame);
      const answer = type === "error" ? JSON.parse(`${frame}`).code : type;
      if (this.#waiting.has(id!)) this.#waiting.get(id!)!(answer);
      else this.ended.push(answer);
      this.#waiting.delete(id!);
    });
    socket.on("close", () => {
      for (const resolve of this.#waiting.values()) resolve("closed");
    });
  }

  static async open(url: string, token: string, onFrame: (head: string, frame: Buffer) => void = () => {}) {
    const socket = new WebSocket(`${url.replace("http", "ws")}/v1/subscribe?token=${token}`, { maxPayload: 0 });
    await once(socket, "open");
    return new Listener(socket, onFrame);
  }

  /** Returns `subscribed`, or the code of the refusal. */
  subscribe(interest: { sql: string } | { query: string; where?: string }): Promise<string> {
    const id = `${++this.#lastId}`;
    this.#socket.send(JSON.stringify({ type: "subscribe", id, ack: true, ...interest }));
    return new Promise((resolve) => this.#waiting.set(id, resolve));
  }

  close(): void {
    this.#socket.terminate();
  }
}
