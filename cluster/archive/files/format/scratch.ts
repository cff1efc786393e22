/** Hands out arrays from one buffer, since allocating them anew for each row group costs as much as filling them. */
export class Scratch {
  #buffer = new ArrayBuffer(0);
  #used = 0;

  /** Ends the use of all arrays so far. */
  reset(): void {
    this.#used = 0;
  }

  /** It may hold anything. */
  doubles(length: number): Float64Array {
    const offset = this.#take(8 * length);
    return new Float64Array(this.#buffer, offset, length);
  }

  zeroed(length: number): Uint8Array {
    const offset = this.#take(8 * Math.ceil(length / 8));
    return new Uint8Array(this.#buffer, offset, length).fill(0);
  }

  #take(bytes: number): number {
    if (this.#used + bytes > this.#buffer.byteLength) {
      this.#buffer = new ArrayBuffer(2 * this.#buffer.byteLength + bytes);
      this.#used = 0;
    }
    this.#used += bytes;
    return this.#used - bytes;
  }
}
