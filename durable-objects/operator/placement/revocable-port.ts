import type { KeyRange, Port } from "../../../runtime/port.ts";

/** Unwinds work that was under way when its port was revoked. */
class Revoked extends Error {}

/** A view of a port that can be taken away at once, as a restart would take it, while the object goes on. */
export class RevocablePort {
  readonly port: Port;
  /** Is told of a range that holds each change to the store. */
  changed: ((range: KeyRange) => void) | undefined;
  #revoked = false;

  constructor(port: Port) {
    const held = <Value>(value: Value): Value => {
      if (this.#revoked) throw new Revoked();
      return value;
    };
    this.port = {
      ...port,
      store: {
        get bytes() {
          return held(port.store).bytes;
        },
        get: (key) => held(port.store).get(key),
        keys: (range, options) => held(port.store).keys(range, options),
        put: (key, value) => {
          held(port.store).put(key, value);
          this.changed?.({ from: key, to: `${key}!` });
        },
        delete: (range) => {
          held(port.store).delete(range);
          this.changed?.(range);
        },
      },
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
