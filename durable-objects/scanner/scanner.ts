import type { Handlers } from "../../core/protocol/messages/messages.ts";
import { done } from "../../core/protocol/messages/reply.ts";
import type { Port } from "../../runtime/port.ts";

/** Reads and rewrites a stream's files. */
export class Scanner implements Handlers<"scanner"> {
  readonly #port: Port;

  constructor(port: Port) {
    this.#port = port;
  }

  alarm(): void {}

  async erase() {
    await this.#port.erase();
    return done;
  }
}
