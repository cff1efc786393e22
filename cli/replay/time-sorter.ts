import { createReadStream, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const defaultRunCharacters = 16 * 1024 * 1024;

/** Sorts more items by time than memory holds, by merging sorted runs from disk. Equal times keep their order. */
export class TimeSorter<Item extends { timeMs: number }> {
  readonly #runCharacters: number;
  readonly #runPaths: string[] = [];
  #directory: string | undefined;
  #held: { timeMs: number; json: string }[] = [];
  #heldCharacters = 0;

  constructor(runCharacters = defaultRunCharacters) {
    this.#runCharacters = runCharacters;
  }

  add(item: Item): void {
    const json = JSON.stringify(item);
    this.#held.push({ timeMs: item.timeMs, json });
    this.#heldCharacters += json.length;
    if (this.#heldCharacters < this.#runCharacters) return;
    this.#directory ??= mkdtempSync(join(tmpdir(), "bridgenet-replay-"));
    const path = join(this.#directory, String(this.#runPaths.length));
    writeFileSync(path, `${this.#takeHeld().join("\n")}\n`);
    this.#runPaths.push(path);
  }

  /** Call it once, after the last `add`. */
  async *sorted(): AsyncGenerator<Item> {
    const runs = [...this.#runPaths.map(linesOf), this.#takeHeld().values()];
    const nextOf = async (run: number): Promise<Item | undefined> => {
      const { done, value } = await runs[run]!.next();
      return done ? undefined : JSON.parse(value);
    };
    const heads: (Item | undefined)[] = await Promise.all(runs.map((_, run) => nextOf(run)));
    const timeOf = (run: number) => heads[run]?.timeMs ?? Number.POSITIVE_INFINITY;
    for (;;) {
      const earliest = runs.reduce((best, _, run) => (timeOf(run) < timeOf(best) ? run : best), 0);
      const item = heads[earliest];
      if (!item) return;
      yield item;
      heads[earliest] = await nextOf(earliest);
    }
  }

  discard(): void {
    if (this.#directory) rmSync(this.#directory, { recursive: true, force: true });
  }

  #takeHeld(): string[] {
    const lines = this.#held.sort((left, right) => left.timeMs - right.timeMs).map(({ json }) => json);
    this.#held = [];
    this.#heldCharacters = 0;
    return lines;
  }
}

/** Unlike `readline`, it reads no further ahead than a chunk. */
async function* linesOf(path: string): AsyncGenerator<string> {
  let rest = "";
  for await (const chunk of createReadStream(path, "utf8")) {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop()!;
    yield* lines;
  }
}
