import { ok } from "node:assert";
import { randomBytes } from "node:crypto";
import { connect } from "node:net";

/** All sockets read into this, one at a time. */
const buffer = Buffer.alloc(1024 * 1024);
const wholeText = 0x81;
const wholeBinary = 0x82;

export interface LeanSocket {
  /** At most 125 bytes. */
  send(text: string): void;
  close(): void;
}

/**
 * Just enough of a WebSocket client for a benchmark: whole frames, with no stream and no copy in between. With the
 * `ws` package, listening costs nearly what sending does. A frame is valid only until `onFrame` returns.
 */
export function openSocket(url: URL, onFrame: (frame: Buffer) => void): LeanSocket {
  let upgraded = false;
  let left: Buffer | undefined;

  /** Returns how many bytes it consumed. */
  const take = (bytes: Buffer): number => {
    let at = 0;
    if (!upgraded) {
      if (!bytes.includes("\r\n\r\n")) return 0;
      ok(String(bytes).startsWith("HTTP/1.1 101"), String(bytes));
      upgraded = true;
      at = bytes.indexOf("\r\n\r\n") + 4;
    }
    while (at + 2 <= bytes.length) {
      ok(bytes[at] === wholeText || bytes[at] === wholeBinary, "A socket was closed, or sent part of a frame.");
      const short = bytes[at + 1]!;
      const start = at + (short < 126 ? 2 : short === 126 ? 4 : 10);
      if (start > bytes.length) break;
      const end =
        start + (short < 126 ? short : short === 126 ? bytes.readUInt16BE(at + 2) : bytes.readUInt32BE(at + 6));
      if (end > bytes.length) break;
      onFrame(bytes.subarray(start, end));
      at = end;
    }
    return at;
  };
  const callback = (length: number) => {
    const read = buffer.subarray(0, length);
    const bytes = left ? Buffer.concat([left, read]) : read;
    const used = take(bytes);
    left = used < bytes.length ? Buffer.from(bytes.subarray(used)) : undefined;
    return true;
  };

  const socket = connect({ host: url.hostname, port: Number(url.port), noDelay: true, onread: { buffer, callback } });
  const headers = [
    `GET ${url.pathname}${url.search} HTTP/1.1`,
    `Host: ${url.host}`,
    "Connection: Upgrade",
    "Upgrade: websocket",
    "Sec-WebSocket-Version: 13",
    `Sec-WebSocket-Key: ${randomBytes(16).toString("base64")}`,
  ];
  socket.write(`${headers.join("\r\n")}\r\n\r\n`);
  return {
    send(text) {
      const payload = Buffer.from(text);
      ok(payload.length < 126);
      const mask = randomBytes(4);
      const masked = payload.map((byte, index) => byte ^ mask[index % 4]!);
      socket.write(Buffer.concat([Buffer.of(wholeText, 0x80 | payload.length), mask, masked]));
    },
    close: () => socket.destroy(),
  };
}
