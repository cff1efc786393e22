import { sizes } from "../../../core/protocol/limits.ts";

/** Bounds the pages that a gateway reads at once. A key has one under way at most, so a crowd holds up nobody else. */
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
    if (index < 0 || this.#running.size >= sizes.fanOut) return;
    const { key, start } = this.#waiting.splice(index, 1)[0]!;
    this.#running.add(key);
    start();
  }
}
