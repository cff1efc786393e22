import { constants, crc32, deflateRawSync } from "../../runtime/compression.ts";

const header = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/** An empty deflate block that is the last. */
const lastBlock = [3, 0];
/** Starts a deflate block of the reserved type. */
const invalidByte = 7;
/** More than a client reads ahead. Node's `fetch` hangs if a body has all arrived by the time it fails to inflate. */
const invalidBytes = 1024 * 1024;

/** Writes gzip a piece at a time. Unlike a `CompressionStream`, it can end so that every decoder reports an error. */
export class GzipWriter {
  readonly #level: number;
  #started = false;
  #crc = 0;
  #length = 0;

  constructor(level: number) {
    this.#level = level;
  }

  write(bytes: Uint8Array): Uint8Array {
    this.#crc = crc32(bytes, this.#crc);
    this.#length += bytes.length;
    return this.#piece(deflateRawSync(bytes, { level: this.#level, finishFlush: constants.Z_SYNC_FLUSH }));
  }

  end(): Uint8Array {
    const trailer = new Uint8Array(Uint32Array.of(this.#crc, this.#length).buffer);
    return this.#piece(Uint8Array.of(...lastBlock, ...trailer));
  }

  spoil(): Uint8Array {
    return this.#piece(new Uint8Array(invalidBytes).fill(invalidByte));
  }

  #piece(bytes: Uint8Array): Uint8Array {
    const before = this.#started ? [] : header;
    this.#started = true;
    const piece = new Uint8Array(before.length + bytes.length);
    piece.set(before);
    piece.set(bytes, before.length);
    return piece;
  }
}
