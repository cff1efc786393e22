import type { Caller } from "../port.ts";

type Rememberer = Pick<Caller, "identity">;

/** What each object or Worker isolate remembers between its calls. One that has too much forgets it all. */
export class Recollection<Value> {
  readonly #sizeMax: number;
  readonly #byCaller = new WeakMap<object, Map<string, Value>>();

  constructor(sizeMax: number) {
    this.#sizeMax = sizeMax;
  }

  get({ identity }: Rememberer, key: string): Value | undefined {
    return this.#byCaller.get(identity)?.get(key);
  }

  set({ identity }: Rememberer, key: string, value: Value): void {
    const values = this.#byCaller.get(identity) ?? new Map<string, Value>();
    if (values.size >= this.#sizeMax) values.clear();
    this.#byCaller.set(identity, values.set(key, value));
  }
}
