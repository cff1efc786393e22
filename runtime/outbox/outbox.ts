import { sizes } from "../../core/protocol/limits.ts";
import { never } from "../../core/protocol/time.ts";
import type { Caller } from "../port.ts";
import { before, numberEnding, onwards, sortable, under } from "../storage/keys.ts";
import type { Records } from "../storage/records.ts";

const prefix = "outbox/";
const itemsPerMessageMax = 1000;

interface Queued<Item> {
  sequence: number;
  queuedAt: number;
  item: Item;
}

/** A durable log of items that wait to be delivered. Sequences rise, but may skip. `Consumers` does the sending. */
export class Outbox<Item> {
  /** The sequence of the newest item, even after it has been dropped. */
  last: number;
  readonly #clock: Pick<Caller, "now">;
  readonly #records: Records;
  readonly #prefix: string;
  #first: number;

  /** `role` and `name` identify the outbox, which must be open only once. `last` is used only if it is empty. */
  constructor(clock: Pick<Caller, "now">, records: Records, role: string, name: string, last = 0) {
    this.#clock = clock;
    this.#records = records;
    this.#prefix = `${prefix}${role}/${name}/`;
    this.#first = this.#readFirst();
    this.last = this.empty ? last : numberEnding(records.last(under(this.#prefix))!);
  }

  /** The names of a role's outboxes that are not empty. */
  static *pendingNames(records: Records, role: string): Generator<string> {
    const all = under(`${prefix}${role}/`);
    for (let key = records.first(all); key !== undefined; ) {
      const queue = key.slice(0, key.lastIndexOf("/") + 1);
      yield queue.slice(all.from.length, -1);
      key = records.first({ from: under(queue).to, to: all.to });
    }
  }

  /** The sequence of the oldest item; infinite if there is none. */
  get first(): number {
    return this.#first;
  }

  get empty(): boolean {
    return this.#first === never;
  }

  push(sequence: number, item: Item): void {
    this.#records.add(this.#prefix + sortable(sequence), { queuedAt: this.#clock.now(), item });
    this.#first = Math.min(this.#first, sequence);
    this.last = sequence;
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
    if (this.empty) return;
    for (const key of this.#records.walk(onwards(this.#prefix, sequence + 1))) {
      yield { ...this.#records.get<Omit<Queued<Item>, "sequence">>(key)!, sequence: numberEnding(key) };
    }
  }

  dropThrough(sequence: number): void {
    if (sequence < this.#first || this.empty) return;
    this.#records.deleteRange(before(this.#prefix, sequence + 1));
    this.#first = this.#readFirst();
  }

  /** Drops the items that were queued before `time`, delivered or not. */
  expire(time: number, onDropped?: (queued: Queued<Item>) => void): void {
    for (const queued of this.after(0)) {
      if (queued.queuedAt >= time) return;
      this.dropThrough(queued.sequence);
      onDropped?.(queued);
    }
  }

  #readFirst(): number {
    const key = this.#records.first(under(this.#prefix));
    return key === undefined ? never : numberEnding(key);
  }
}

/**
 * Removes and returns as many of the `waiting` items as fit in a message. Such items bypass the outbox because they are
 * soon out of date: a newer one replaces an older one under its key, and each is sent at most once.
 */
export function takeUnlogged<Item extends { json: string }>(waiting: Map<unknown, Item>): Item[] {
  const items: Item[] = [];
  let characters = 0;
  for (const [key, item] of waiting) {
    if (characters > sizes.messageBytes) break;
    characters += item.json.length;
    items.push(item);
    waiting.delete(key);
  }
  return items;
}
