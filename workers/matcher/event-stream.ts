import { Failure } from "../../cluster/errors.ts";
import type { EdgeContext } from "../http/context.ts";

/** Proxies drop a connection that is silent for long, and only a write shows that the client has gone. */
const heartbeatMs = 15_000;
const ackEveryCharacters = 256 * 1024;
const preamble = "retry: 1000\n\n";
const headers = { "content-type": "text/event-stream", "cache-control": "no-cache, no-transform" };
const encoder = new TextEncoder();
/** How the gateway begins every frame, so that the rest need not be parsed. */
const heading = /^\{"type":"(\w+)","id":"default"(?:,"cursor":"([^"]+)")?/;
/** An EventSource stops for good at any status but 200, so these errors are sent as events and it reconnects. */
const transientCodes = ["unavailable", "overloaded"];
/** The last event's id once the stream is deleted, so that an EventSource's reconnection does not recreate it. */
export const deletedId = "deleted";

/**
 * Relays a gateway's WebSocket as Server-Sent Events, since a gateway can hibernate with a socket but not with an HTTP
 * response. A frame is acknowledged once the client has read it, so a slow client falls back on the gateway's log.
 */
export async function eventStream(context: EdgeContext, socket: WebSocket): Promise<Response> {
  const { readable, writable } = new IdentityTransformStream();
  const writer = writable.getWriter();
  let unacknowledged = 0;
  let ended = false;
  const heartbeat = setInterval(() => write(":\n\n"), heartbeatMs);
  const end = () => {
    if (ended) return;
    ended = true;
    clearInterval(heartbeat);
    socket.close(1000, "");
    writer.close().catch(() => {});
  };
  const write = (text: string) => writer.write(encoder.encode(text)).catch(end);
  const relay = async (frame: string) => {
    const [, type, cursor] = heading.exec(frame) ?? [];
    const id = cursor ?? (JSON.parse(frame).code === "stream_deleted" ? deletedId : undefined);
    const taken = write(`${id ? `id: ${id}\n` : ""}data: ${frame}\n\n`);
    if (type === "error") return end();
    await taken;
    unacknowledged += frame.length;
    if (ended || unacknowledged < ackEveryCharacters) return;
    unacknowledged = 0;
    socket.send(JSON.stringify({ type: "ack", id: "default", cursor }));
  };

  writer.closed.catch(end);
  write(preamble);
  const first = await new Promise<string | undefined>((resolve) => {
    socket.addEventListener("message", ({ data }) => {
      resolve(data as string);
      void relay(data as string);
    });
    for (const event of ["close", "error"] as const) {
      socket.addEventListener(event, () => {
        resolve(undefined);
        end();
      });
    }
    socket.accept();
  });
  const { type, id: _, code, message, ...details } = JSON.parse(first ?? "{}");
  if (type === "error" && !transientCodes.includes(code)) throw new Failure(statusOf(code), code, message, details);
  return context.body(readable, 200, headers);
}

/** Sends a transient failure to reach a gateway as an event. Any other error is rethrown. */
export function transientErrorStream(context: EdgeContext, error: unknown): Response {
  if (!(error instanceof Failure && transientCodes.includes(error.code))) throw error;
  const frame = JSON.stringify({ type: "error", id: "default", code: error.code, message: error.message });
  return context.body(`${preamble}data: ${frame}\n\n`, 200, headers);
}

function statusOf(code: string): Failure["status"] {
  if (code === "unauthorized") return 401;
  if (code === "forbidden") return 403;
  if (code.endsWith("_not_found") || code.endsWith("_deleted")) return 404;
  return code === "too_many" || code === "deleted" ? 409 : 400;
}
