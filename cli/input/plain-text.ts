import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { getBOMEncoding, TextDecoder } from "@exodus/bytes/encoding.js";
import { encodeDecoded } from "../../core/formats/encoding.ts";

type Chunks = AsyncIterable<Uint8Array>;

/**
 * Inflates gzip, and does what the server's `toUtf8` does, a chunk at a time. Cutting needs both: in UTF-16 or Shift_JIS, a
 * byte that looks like a line break or a brace may be half of another character.
 */
export async function* plainText(stored: Chunks, encoding = "utf-8"): Chunks {
  const outer = await peek(stored, 2);
  const isGzip = outer.head[0] === 0x1f && outer.head[1] === 0x8b;
  // An error at either end reaches the reader of the last stream, so the callback has nothing to do.
  const inflated = isGzip ? pipeline(outer.chunks, createGunzip({ chunkSize: 64 * 1024 }), () => {}) : outer.chunks;
  const { head, chunks } = await peek(inflated, 3);
  const decoder = new TextDecoder(getBOMEncoding(head) ?? encoding);
  if (decoder.encoding === "utf-8") return yield* chunks;
  for await (const chunk of chunks) yield encodeDecoded(decoder.decode(chunk, { stream: true }));
  yield encodeDecoded(decoder.decode());
}

/** At least `length` bytes from the start, if there are so many, and all the chunks again. */
async function peek(source: Chunks, length: number): Promise<{ head: Uint8Array; chunks: Chunks }> {
  const iterator = source[Symbol.asyncIterator]();
  let head: Uint8Array = new Uint8Array(0);
  while (head.length < length) {
    const { done, value } = await iterator.next();
    if (done) break;
    head = Buffer.concat([head, value]);
  }
  async function* chunks() {
    yield head;
    yield* { [Symbol.asyncIterator]: () => iterator };
  }
  return { head, chunks: chunks() };
}
