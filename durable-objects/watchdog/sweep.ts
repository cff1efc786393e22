import { askOperator } from "../../cluster/operators/locator.ts";
import { askRegister } from "../../cluster/registers/requests.ts";
import { sizes } from "../../core/protocol/limits.ts";
import { fanOut } from "../../runtime/calls.ts";
import { type Caller, promptDeadlineMs } from "../../runtime/port.ts";
import type { Address, TargetList } from "./targets.ts";

/** A run stops at either. Two runs share one request, which the free plan allows 1,000 calls. */
const budget = { calls: 400, durationMs: 120_000 } as const;
/** The first call to an object may have to start it. */
const pingDeadlineMs = 2 * promptDeadlineMs;

/** The next entry to visit is the first past `after` in that list, less its first `skip` objects. */
export interface Position {
  list: number;
  after: string;
  skip: number;
}

/** One bounded run over the objects that some lists of the catalog lead to. */
export class Sweep {
  readonly #caller: Caller;
  readonly #lists: TargetList[];
  readonly #endsAt: number;
  #calls = 0;

  constructor(caller: Caller, lists: TargetList[]) {
    this.#lists = lists;
    this.#endsAt = caller.now() + budget.durationMs;
    this.#caller = {
      ...caller,
      call: (...parameters) => {
        this.#calls++;
        return caller.call(...parameters);
      },
    };
  }

  /** Returns where the next run goes on, or null at the end. An object that does not answer waits for the next sweep. */
  async run(from: Position | null): Promise<Position | null> {
    const position = { ...(from ?? { list: 0, after: "", skip: 0 }) };
    for (let list = this.#lists[position.list]; list; list = this.#lists[position.list]) {
      if (this.#spent) return position;
      const page = await askRegister(this.#caller, "catalog", list.volume, "list", { after: position.after });
      if (!page.ok) return position;
      for (const entry of page.values as never[]) {
        if (this.#spent || !(await this.#visit(await list.objectsOf(entry, this.#caller), position))) return position;
        Object.assign(position, { after: list.keyOf(entry), skip: 0 });
      }
      if (page.next === null) position.list++;
      position.after = page.next ?? "";
    }
    return null;
  }

  get #spent(): boolean {
    return this.#calls >= budget.calls || this.#caller.now() >= this.#endsAt;
  }

  /** False if the budget ran out first: one stream can have more objects than a run may call. */
  async #visit(objects: Address[], position: Position): Promise<boolean> {
    for (; position.skip < objects.length; position.skip += sizes.fanOut) {
      if (this.#spent) return false;
      await fanOut(objects.slice(position.skip, position.skip + sizes.fanOut), ([role, name, abandoned]) => {
        if (abandoned) return this.#caller.call("cell", name, "erase", {}, pingDeadlineMs);
        if (role === "operator") return askOperator(this.#caller, name, "ping", {}, { deadlineMs: pingDeadlineMs });
        return this.#caller.call(role, name, "ping", {}, pingDeadlineMs);
      });
    }
    return true;
  }
}
