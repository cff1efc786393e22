import { sizes } from "../../core/protocol/limits.ts";
import { before, numberEnding, onwards, sortable, under } from "../storage/keys.ts";
import type { Records } from "../storage/records.ts";

const prefix = "outbox/";
const itemsPerMessageMax = 1000;

export interface Queued<Item> {
  sequence: number;
  queuedAt: number;
  item: Item;
}

/** A durable queue of what some objects are owed. */
export class Outbox<Item> {
  readonly #records: Records;
  readonly #prefix: string;
  #empty: boolean;

  constructor(records: Records, role: string, name: string) {
    this.#records = records;
    this.#prefix = `${prefix}${role}/${name}/`;
    this.#empty = records.first(under(this.#prefix)) === undefined;
  }

  /** The names of the objects of a role that are owed something. */
  static *pendingNames(records: Records, role: string): Generator<string> {
    const all = under(`${prefix}${role}/`);
    for (let key = records.first(all); key !== undefined; ) {
      const queue = key.slice(0, key.lastIndexOf("/") + 1);
      yield queue.slice(all.from.length, -1);
      key = records.first({ from: under(queue).to, to: all.to });
    }
  }

  get empty(): boolean {
    return this.#empty;
  }

  get first(): number | undefined {
    const key = this.#empty ? undefined : this.#records.first(under(this.#prefix));
    return key === undefined ? undefined : numberEnding(key);
  }

  get last(): number | undefined {
    const key = this.#records.last(under(this.#prefix));
    return key === undefined ? undefined : numberEnding(key);
  }

  push({ sequence, queuedAt, item }: Queued<Item>): void {
    this.#records.add(this.#prefix + sortable(sequence), { queuedAt, item });
    this.#empty = false;
  }

  /** The oldest items in (after, through], as many as fit in one message. */
  peek(charactersOf: (item: Item) => number, after: number, through: number): Queued<Item>[] {
    const queued: Queued<Item>[] = [];
    let characters = 0;
    for (const next of this.after(after)) {
      if (next.sequence > through) break;
      characters += charactersOf(next.item);
      if (queued.length > 0 && (characters > sizes.messageBytes || queued.length === itemsPerMessageMax)) break;
      queued.push(next);
    }
    return queued;
  }

  *after(sequence: number): Generator<Queued<Item>> {
    if (this.#empty) return;
    for (const key of this.#records.walk(onwards(this.#prefix, sequence + 1))) {
      yield { ...this.#records.get<Omit<Queued<Item>, "sequence">>(key)!, sequence: numberEnding(key) };
    }
  }

  dropThrough(sequence: number): void {
    this.#records.deleteRange(before(this.#prefix, sequence + 1));
    this.#empty = this.#records.first(under(this.#prefix)) === undefined;
  }

  /** Drops what was queued before `time`, and hands it over. */
  *expire(time: number): Generator<Queued<Item>> {
    for (const queued of this.after(0)) {
      if (queued.queuedAt >= time) return;
      this.dropThrough(queued.sequence);
      yield queued;
    }
  }
}
