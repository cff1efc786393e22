import { on, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import WebSocket from "ws";
import type { AlertChange } from "../../core/protocol/alerts.ts";
import type { Interest } from "../../core/protocol/frames.ts";
import type { Result } from "../../core/protocol/result.ts";
import type { Row } from "../../core/sql/plan.ts";
import { CommandError, reasonOf } from "../errors.ts";
import { parseObject, Refused, unreachable } from "./api.ts";
import { backoffMs } from "./backoff.ts";
import type { Endpoint } from "./connection.ts";

const id = "watch";
const pingMs = 15_000;
/** Far below what the server lets go unacknowledged, yet rare, since an ack costs it more than a frame. */
export const ackEveryBytes = 256 * 1024;
const passingCodes = ["unavailable", "overloaded"];

/** The server's frames, of which there may be further types, and `disconnected`. An `error` is the last. */
export type Event = { cursor?: string } & (
  | { type: "subscribed"; warnings: string[] }
  | { type: "readings"; readings: Row[] }
  | { type: "result"; result: Result }
  | AlertChange
  | { type: "gap"; reason: string }
  | { type: "error"; code: string; message: string; line?: number; column?: number }
  | { type: "disconnected"; reason: string }
);

/**
 * Follows a subscription over as many sockets as it takes, resuming from the last cursor. No frame is acknowledged until
 * the caller asks for the next. Throws if the server cannot be reached at first, or ever refuses the token.
 */
export async function* subscribe(endpoint: Endpoint, interest: Interest, signal: AbortSignal): AsyncGenerator<Event> {
  let cursor: string | undefined;
  let hasConnected = false;
  for (let failures = 0; ; ) {
    let reason = "the server closed the connection";
    let unacknowledgedBytes = 0;
    const socket = connect(endpoint, cursor);
    try {
      await once(socket, "open", { signal });
      hasConnected = true;
      socket.send(JSON.stringify({ type: "subscribe", id, ...interest, cursor, ack: true }));
      for await (const [data] of on(socket, "message", { signal, close: ["close"] })) {
        const frame = parseObject(String(data)) as Event | undefined;
        if (!frame) continue;
        if (frame.type === "error" && passingCodes.includes(frame.code)) throw new Error(frame.code);
        yield frame;
        if (frame.type === "error") return;
        failures = 0;
        cursor = frame.cursor ?? cursor;
        unacknowledgedBytes += data.length;
        if (!frame.cursor || unacknowledgedBytes < ackEveryBytes) continue;
        unacknowledgedBytes = 0;
        socket.send(JSON.stringify({ type: "ack", id, cursor }));
      }
    } catch (error) {
      if (signal.aborted || error instanceof CommandError) throw error;
      if (!hasConnected) throw unreachable(endpoint.url, error);
      reason = reasonOf(error);
    } finally {
      socket.terminate();
    }
    if (failures++ === 0) yield { type: "disconnected", reason };
    await sleep(backoffMs(failures), undefined, { signal });
  }
}

/**
 * A socket that fails when its handshake is refused, and closes when the server stops answering pings. The cursor in
 * its URL leads it to the gateway that has kept what it missed.
 */
function connect({ url, token }: Endpoint, cursor: string | undefined): WebSocket {
  const search = cursor === undefined ? "" : `?${new URLSearchParams({ cursor })}`;
  const socket = new WebSocket(`${url.replace(/^http/, "ws")}/v1/subscribe${search}`, {
    headers: { authorization: `Bearer ${token}` },
    handshakeTimeout: pingMs,
  });
  // Whoever waits on the socket hears of errors; those that come after it has left are of no interest.
  socket.on("error", () => {});
  socket.on("unexpected-response", (_, { statusCode = 0 }) => {
    const message = `The server refused the subscription with HTTP ${statusCode}.`;
    const passes = statusCode === 429 || statusCode >= 500;
    socket.emit("error", passes ? new Error(`HTTP ${statusCode}`) : new Refused(statusCode, "refused", message));
  });
  socket.once("open", () => {
    let silentBeats = 0;
    const timer = setInterval(() => (++silentBeats > 2 ? socket.terminate() : socket.send("ping")), pingMs);
    socket.on("message", () => (silentBeats = 0));
    socket.once("close", () => clearInterval(timer));
  });
  return socket;
}
