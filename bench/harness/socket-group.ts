import { ok, strictEqual } from "node:assert";
import { serialOf, sources } from "./bodies.ts";
import type { LeanSocket } from "./lean-socket.ts";
import type { Target } from "./targets.ts";

const patienceMs = 60_000;
const connectingAtOnce = 50;

export interface Reading {
  source: string;
  /** The serial of its body. */
  light: number;
}

/** How to subscribe to one kind of server. */
export interface Protocol {
  /**
   * Call `receive` with the bytes that carry readings. They must be the same on all sockets, however they are framed.
   */
  connect(receive: (bytes: Buffer) => void, subscribed: () => void): LeanSocket;
  /** Parses those bytes. It is given each byte once, in order. */
  read(bytes: Buffer): Reading[];
}

/** A run of bytes that every socket must receive, as the first socket to receive it saw it. */
interface Chunk {
  bytes: Buffer;
  /** The sockets that have yet to reach its end. */
  awaited: number;
  /** The bodies whose last readings are in it. */
  ends: Body[];
  next?: Chunk;
}

interface Body {
  readings: number;
  received: number;
  /** The source of the body's first reading. The other sources follow in order. */
  firstSource?: number;
  resolve(): void;
}

/**
 * A group of sockets that must each receive every reading once, and the readings of one body in order. Bytes are parsed
 * for the first socket that receives them and only compared for the others. So receiving costs less than sending, and
 * costs the same for any server.
 */
export class SocketGroup {
  readonly #protocol: Protocol;
  readonly #sockets: LeanSocket[] = [];
  /** By serial. */
  readonly #pending = new Map<number, Body>();

  constructor(protocol: Protocol) {
    this.#protocol = protocol;
  }

  /** Connects the sockets, and returns a target whose posts finish only when every socket has received them. */
  async connect(target: Target, sockets: number): Promise<Target> {
    await this.#join(sockets);
    return {
      ...target,
      post: async (body, readings) => {
        const received = new Promise<void>((resolve) =>
          this.#pending.set(serialOf(body), { readings, received: 0, resolve }),
        );
        await inTime(Promise.all([received, target.post(body, readings)]), "A reading did not reach every socket.");
      },
      finish: () => {
        for (const socket of this.#sockets) socket.close();
        return target.finish();
      },
    };
  }

  async #join(sockets: number): Promise<void> {
    const start: Chunk = { bytes: Buffer.alloc(0), awaited: 0, ends: [] };
    const connect = () =>
      new Promise<void>((resolve) => this.#sockets.push(this.#protocol.connect(this.#listener(start), resolve)));
    for (let left = sockets; left > 0; left -= connectingAtOnce) {
      const wave = Array.from({ length: Math.min(left, connectingAtOnce) }, connect);
      await inTime(Promise.all(wave), "Not every socket could subscribe.");
    }
  }

  #listener(chunk: Chunk): (bytes: Buffer) => void {
    let at = 0;
    return (bytes) => {
      for (let from = 0; from < bytes.length; ) {
        if (at === chunk.bytes.length) {
          chunk.next ??= this.#chunkOf(bytes.subarray(from));
          [chunk, at] = [chunk.next, 0];
        }
        const length = Math.min(bytes.length - from, chunk.bytes.length - at);
        ok(bytes.compare(chunk.bytes, at, at + length, from, from + length) === 0, "Sockets got different readings.");
        from += length;
        at += length;
        if (at === chunk.bytes.length && --chunk.awaited === 0) for (const body of chunk.ends) body.resolve();
      }
    };
  }

  #chunkOf(bytes: Buffer): Chunk {
    const ends: Body[] = [];
    for (const { source, light } of this.#protocol.read(bytes)) {
      const body = this.#pending.get(light);
      ok(body, "A reading came twice.");
      body.firstSource ??= Number(source.slice("mote-".length));
      strictEqual(source, `mote-${(body.firstSource + body.received++) % sources}`);
      if (body.received < body.readings) continue;
      this.#pending.delete(light);
      ends.push(body);
    }
    return { bytes: Buffer.from(bytes), awaited: this.#sockets.length, ends };
  }
}

function inTime(work: Promise<unknown>, complaint: string): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(complaint)), patienceMs);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
