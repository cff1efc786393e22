import { ok, strictEqual } from "node:assert";
import { EventEmitter, once } from "node:events";
import { ackEveryCharacters } from "../client/subscription.ts";
import { type LeanSocket, openSocket } from "./lean-socket.ts";
import { token } from "./targets.ts";

const readingsKey = Buffer.from(',"readings":');
const patienceMs = 60_000;
const connectingAtOnce = 50;

/** A frame's readings, as the first socket to get them had them. */
interface Sample {
  bytes: Buffer;
  count: number;
  /** The sockets that have had it. */
  heard: number;
}

/** A JSON array of readings with serials from `first` on, written as a gateway writes them. */
export function numberedReadings(first: number, count: number): string {
  const time = new Date().toISOString();
  return JSON.stringify(
    Array.from({ length: count }, (_, index) => ({
      source: `mote-${index % 54}`,
      time,
      serial: first + index,
      temperature: 15 + (index % 97) / 8,
      humidity: 30 + (index % 89) / 4,
    })),
  );
}

/**
 * Sockets that must each get every numbered reading once and in order, and that ack as the CLI does. A frame is parsed
 * for the first of them, and compared byte for byte for the others, so that listening costs less than sending.
 */
export class Audience {
  /** The readings that at least one socket has had, and those that all have. */
  readonly heardBy = { any: 0, all: 0 };
  readonly totals = { frames: 0, bytes: 0, readings: 0 };
  readonly #sockets: LeanSocket[] = [];
  /** By the serial of its first reading. */
  readonly #samples = new Map<number, Sample>();
  readonly #events = new EventEmitter();

  async join(url: string, stream: string, count: number): Promise<void> {
    const search = new URLSearchParams({ token, sql: `SELECT * FROM ${stream}`, ack: "true" });
    const address = new URL(`/v1/subscribe?${search}`, url);
    for (let left = count; left > 0; left -= connectingAtOnce) {
      await Promise.all(Array.from({ length: Math.min(left, connectingAtOnce) }, () => this.#connect(address)));
    }
  }

  async until(who: "any" | "all", readings: number): Promise<void> {
    while (this.heardBy[who] < readings) await once(this.#events, "heard", { signal: AbortSignal.timeout(patienceMs) });
  }

  leave(): void {
    for (const socket of this.#sockets) socket.close();
  }

  /** Returns once it has subscribed. */
  #connect(address: URL): Promise<void> {
    let next = 0;
    // Or else all would ack the same frame.
    let unacknowledged = Math.random() * ackEveryCharacters;
    return new Promise((subscribed) => {
      const socket = openSocket(address, (frame) => {
        const headingEnd = frame.indexOf(readingsKey);
        if (headingEnd < 0) {
          strictEqual(JSON.parse(String(frame)).type, "subscribed", String(frame));
          return subscribed();
        }
        next += this.#hear(next, frame.subarray(headingEnd + readingsKey.length, -1));
        this.totals.bytes += frame.length;
        unacknowledged += frame.length;
        if (unacknowledged < ackEveryCharacters) return;
        unacknowledged = 0;
        const { id, cursor } = JSON.parse(`${frame.subarray(0, headingEnd)}}`);
        socket.send(JSON.stringify({ type: "ack", id, cursor }));
      });
      this.#sockets.push(socket);
    });
  }

  /** Returns how many readings there were. */
  #hear(first: number, bytes: Buffer): number {
    const sample = this.#samples.get(first) ?? this.#sample(first, bytes);
    ok(sample.bytes.equals(bytes), "Sockets were sent different readings.");
    this.totals.frames++;
    this.totals.readings += sample.count;
    if (++sample.heard === this.#sockets.length) {
      this.#samples.delete(first);
      this.heardBy.all += sample.count;
      this.#events.emit("heard");
    }
    return sample.count;
  }

  #sample(first: number, bytes: Buffer): Sample {
    const readings: { serial: number }[] = JSON.parse(String(bytes));
    for (const [index, { serial }] of readings.entries()) strictEqual(serial, first + index);
    const sample = { bytes: Buffer.from(bytes), count: readings.length, heard: 0 };
    this.#samples.set(first, sample);
    this.heardBy.any += sample.count;
    this.#events.emit("heard");
    return sample;
  }
}
