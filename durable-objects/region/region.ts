import { done, type Handlers } from "../../core/protocol/messages.ts";
import type { Events, Port } from "../port.ts";

export class Region implements Handlers<"region">, Events {
  readonly #port: Port;

  constructor(port: Port) {
    this.#port = port;
  }

  report() {
    return this.atlas();
  }

  atlas() {
    return { ...done, atlas: this.#port.geography.seed };
  }

  alarm(): void {}
}
