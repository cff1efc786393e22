import type { Port, Store } from "../../../runtime/port.ts";
import { forwardingStore } from "../../../runtime/storage/forwarding.ts";

/** Unwinds work that was under way when its port was revoked. */
class Revoked extends Error {}

/** A port that can be revoked. That ends all work which uses it, as a restart would, but the object lives on. */
export class RevocablePort {
  readonly port: Port;
  /** The store behind `port`. A move replaces it with one that tracks changes. */
  store: Store;
  #revoked = false;

  constructor(port: Port) {
    const held = <Value>(value: Value): Value => {
      if (this.#revoked) throw new Revoked();
      return value;
    };
    this.store = port.store;
    this.port = {
      ...port,
      store: forwardingStore(() => held(this.store)),
      sleep: (durationMs) => port.sleep(durationMs).then(held),
      call: (...parameters) =>
        held(port)
          .call(...parameters)
          .then(held),
      post: (request) => held(port).post(request).then(held),
      background: (work) => port.background(unlessRevoked(() => work, undefined)),
    };
  }

  get revoked(): boolean {
    return this.#revoked;
  }

  revoke(): void {
    this.#revoked = true;
  }
}

export async function unlessRevoked<Value, Else>(work: () => Value, otherwise: Else): Promise<Awaited<Value> | Else> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof Revoked) return otherwise;
    throw error;
  }
}
