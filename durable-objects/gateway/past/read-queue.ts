/** A scan can hold 16 MiB. */
const runningMax = 3;

/** Gives turns at reading the past. A key has one at a time, so that one token's crowd holds up nobody else. */
export class ReadQueue {
  readonly #running = new Set<string>();
  readonly #waiting: { key: string; start(): void }[] = [];

  async run<Outcome>(key: string, read: () => Promise<Outcome>): Promise<Outcome> {
    await new Promise<void>((start) => {
      this.#waiting.push({ key, start });
      this.#startNext();
    });
    try {
      return await read();
    } finally {
      this.#running.delete(key);
      this.#startNext();
    }
  }

  #startNext(): void {
    const index = this.#waiting.findIndex(({ key }) => !this.#running.has(key));
    if (index < 0 || this.#running.size >= runningMax) return;
    const { key, start } = this.#waiting.splice(index, 1)[0]!;
    this.#running.add(key);
    start();
  }
}
