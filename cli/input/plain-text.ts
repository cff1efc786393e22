import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { utf16Order } from "../../core/formats/encoding.ts";

type Chunks = AsyncIterable<Uint8Array>;

/** Undoes gzip and UTF-16, which hide the line breaks and quotes that cutting goes by. Both are known by content. */
export async function* plainText(stored: Chunks): Chunks {
  const outer = await peek(stored, 2);
  const isGzip = outer.head[0] === 0x1f && outer.head[1] === 0x8b;
  // An error at either end reaches the reader of the last stream, so the callback has nothing to do.
  const inflated = isGzip ? pipeline(outer.chunks, createGunzip({ chunkSize: 64 * 1024 }), () => {}) : outer.chunks;
  const { head, chunks } = await peek(inflated, 4);
  const encoding = utf16Order(head);
  if (!encoding) return yield* chunks;
  const decoder = new TextDecoder(encoding);
  for await (const chunk of chunks) yield Buffer.from(decoder.decode(chunk, { stream: true }));
  yield Buffer.from(decoder.decode());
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
