import type { Directory } from "../../../core/protocol/metadata/directory.ts";
import { never } from "../../../core/protocol/time.ts";
import type { Edit } from "../../../core/tree/edits.ts";
import { initialTree, rootId } from "../../../core/tree/tree.ts";
import { findViolation, type Operation } from "./history.ts";

type Value = Directory | null;

/** A minimal directory that an edit can be applied to, with handovers to commit. `id` makes it unique. */
export function specimen(id: number, name = "", handovers = 3): Directory {
  const tree = initialTree("enam");
  const leaf = tree.cells.find((cell) => cell.id !== rootId)!.id;
  const listed = Array.from({ length: handovers }, (_, n) => ({
    id: id * 1000 + n,
    from: leaf,
    to: leaf,
    type: "split",
  }));
  return { stream: name, createdAt: id, version: 1, deleted: false, tree: { ...tree, handovers: listed } } as Directory;
}

export const commit = (handover: number): Edit => ({ type: "commit", handover, slots: [], time: 0, reason: "" });

/** The value's id and then its handovers; empty for none. */
const stateOf = (value: Value) => (value ? [value.createdAt, ...value.tree.handovers.map(({ id }) => id)].join() : "");

/** The history of one register, as its clients saw it. */
export class Recorder {
  /** The last value that was returned to any client. */
  latest: Value = null;
  readonly #operations: (Operation & { writes?: number | undefined })[] = [];
  readonly #seen = new Set<number | undefined>();
  #clock = 0;

  tick(): number {
    return ++this.#clock;
  }

  saw(start: number, value: Value): void {
    const seen = stateOf(value);
    this.#add(`read ${seen}`, start, value, (state) => (state === seen ? state : undefined));
  }

  /** Each run of the change is a read, and then a swap. Only the last swap is known to have been made. */
  async update(register: { update(change: (value: Value) => Value): Promise<Value> }, change: (value: Value) => Value) {
    let start = this.tick();
    let swap: Operation | undefined;
    const result = await register.update((current) => {
      this.saw(start, current);
      start = this.tick();
      const next = change(current);
      const [from, to] = [stateOf(current), stateOf(next)];
      const step = (state: string) => (state === from ? to : undefined);
      swap = next === current ? undefined : { label: `swap ${from} for ${to}`, start, end: never, step };
      if (swap) this.#operations.push(Object.assign(swap, { writes: next?.createdAt }));
      return next;
    });
    if (swap) swap.end = this.tick();
    this.#note(result);
  }

  /** An edit may run more than once, so the run that answers need not be the one that took effect. */
  async edit(handover: number, send: (edit: Edit) => Promise<Value>): Promise<void> {
    const start = this.tick();
    const apply = (state: string) =>
      state
        .split(",")
        .filter((part, index) => index === 0 || part !== String(handover))
        .join();
    this.#operations.push({ label: `edit ${handover}`, start, end: never, step: apply });
    const value = await send(commit(handover));
    const told = stateOf(value);
    this.#add(`edit ${handover} to ${told}`, start, value, (state) => (apply(state) === told ? told : undefined));
  }

  /** Swaps to a value that no client saw are left out of the search, since no later swap can depend on them. */
  violation(): string | undefined {
    const telling = this.#operations.filter(({ writes }) => writes === undefined || this.#seen.has(writes));
    return findViolation(telling, "");
  }

  #add(label: string, start: number, value: Value, step: Operation["step"]): void {
    this.#operations.push({ label, start, end: this.tick(), step });
    this.#note(value);
  }

  #note(value: Value): void {
    this.latest = value;
    this.#seen.add(value?.createdAt);
  }
}
