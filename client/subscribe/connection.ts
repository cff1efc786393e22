import { queryStringOf } from "../http/request.ts";

/** What the WebSockets of browsers, of Workers and of `ws` have in common. */
export interface Socket {
  addEventListener(type: "open" | "close" | "error", listener: () => void): void;
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
  send(text: string): void;
  close(): void;
  terminate?(): void;
}

export type Dial = (url: string, parameters: Record<string, unknown>, token: string) => Socket;

/** The standard WebSocket can set no header, so the token goes in the URL. */
export const dialStandard: Dial = (url, parameters, token) =>
  new WebSocket(url + queryStringOf({ ...parameters, token }));

/**
 * One WebSocket. It sends `greeting` on opening, buffers frames until they are read, and ends if pings go unanswered.
 */
export class Connection {
  hasOpened = false;
  readonly #socket: Socket;
  readonly #timer: ReturnType<typeof setInterval>;
  /** Bounded by the server, which waits for acks. */
  readonly #inbox: string[] = [];
  #hasEnded = false;
  #wake = () => {};

  constructor(socket: Socket, greeting: object, pingMs: number) {
    this.#socket = socket;
    let unansweredPings = 0;
    // This timer also ends a handshake that hangs.
    this.#timer = setInterval(() => (++unansweredPings > 2 ? this.end() : this.send("ping")), pingMs);
    socket.addEventListener("open", () => {
      this.hasOpened = true;
      this.send(JSON.stringify(greeting));
    });
    socket.addEventListener("message", ({ data }) => {
      unansweredPings = 0;
      if (data === "pong" || this.#hasEnded) return;
      this.#inbox.push(String(data));
      this.#wake();
    });
    socket.addEventListener("close", () => this.end());
    socket.addEventListener("error", () => this.end());
  }

  /** The next frame; undefined once the socket has ended and every buffered frame has been read. */
  async read(): Promise<string | undefined> {
    if (this.#inbox.length === 0 && !this.#hasEnded) await new Promise<void>((resolve) => (this.#wake = resolve));
    return this.#inbox.shift();
  }

  send(text: string): void {
    if (!this.hasOpened || this.#hasEnded) return;
    try {
      this.#socket.send(text);
    } catch {
      this.end();
    }
  }

  end(): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    clearInterval(this.#timer);
    this.#wake();
    try {
      // A closing handshake with a dead peer would keep a Node process alive.
      if (this.#socket.terminate) this.#socket.terminate();
      else this.#socket.close();
    } catch {
      // Workers refuse to close a socket that has failed.
    }
  }
}
