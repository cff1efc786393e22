import type { OperatorLocation } from "../../core/protocol/messages/operators.ts";
import type { ListRequest, TaggedValue } from "../../core/protocol/messages/register.ts";
import { unreachable } from "../../core/protocol/messages/reply.ts";
import type { AlertEntry } from "../../core/protocol/metadata/alerts.ts";
import type { CatalogEntry, Directory, QueryEntry } from "../../core/protocol/metadata/directory.ts";
import { alertsName, catalogName, directoryName, incarnationOf, locationsName } from "../../core/protocol/names.ts";
import type { Edit } from "../../core/tree/edits.ts";
import { CallerCache } from "../../runtime/cache/caller-cache.ts";
import { randomId } from "../../runtime/calls.ts";
import type { Caller } from "../../runtime/port.ts";
import { directoryKey } from "../directory/fetch.ts";
import { failureOf, requireAnswer } from "../errors.ts";
import type { RegisterRole } from "./paxos/peers.ts";
import { askRegister } from "./requests.ts";

const racesMax = 32;
const pauseMsMax = 2000;

/** Each caller's last read of each register. A directory can be large, and most reads find it unchanged. */
const lastRead = new CallerCache<TaggedValue>();

/** A client of one replicated compare-and-swap register. */
export class RegisterClient<Value> {
  readonly #caller: Caller;
  readonly #address: { role: RegisterRole; name: string; key: string };

  constructor(caller: Caller, role: RegisterRole, name: string, key: string) {
    this.#caller = caller;
    this.#address = { role, name, key };
  }

  async read(): Promise<Value | null> {
    const held = await this.#held();
    return held && (held.value as Value);
  }

  /**
   * Replaces the value by `change(value)`, and returns what the register then held. `change` returns its argument to
   * leave things alone. It runs again after a lost race, perhaps over its own earlier result, so it must be idempotent.
   */
  update(change: (value: Value | null) => Value | null): Promise<Value | null> {
    return this.#write(change, false);
  }

  /** As `read`, but rewrites the value under a new tag, so that no earlier swap still in flight can succeed. */
  readWithBarrier(): Promise<Value | null> {
    return this.#write((value) => value, true);
  }

  async #write(change: (value: Value | null) => Value | null, evenIfSame: boolean): Promise<Value | null> {
    const { role, name, key } = this.#address;
    let held = await this.#held();
    for (let race = 0; race < racesMax; race++) {
      const current = held && (held.value as Value);
      const value = change(current);
      if (value === current && !evenIfSame) return value;
      const next = { tag: randomId(this.#caller), value };
      const swap = { key, expected: held?.tag ?? null, next, madeAt: this.#caller.now() };
      ({ held } = await requireAnswer(this.#caller, () => askRegister(this.#caller, role, name, "swap", swap)));
      if (held?.tag === next.tag) return value;
      if (race === 0) continue;
      // Hundreds of cells may be changing the tree at once, and only one wins each round.
      await this.#caller.sleep(Math.min(pauseMsMax, 25 * 2 ** race) * this.#caller.random());
      held = await this.#held();
    }
    throw failureOf(unreachable);
  }

  async #held(): Promise<TaggedValue | null> {
    const { role, name, key } = this.#address;
    const known = lastRead.get(this.#caller, `${name} ${key}`);
    const request = { key, known: known?.tag };
    const { held } = await requireAnswer(this.#caller, () => askRegister(this.#caller, role, name, "read", request));
    if (!held || held.tag === known?.tag) return held && known!;
    lastRead.set(this.#caller, `${name} ${key}`, held);
    return held;
  }
}

/** `name` is any name that the operator has had. */
export function locationRegister(caller: Caller, name: string): RegisterClient<OperatorLocation> {
  return new RegisterClient(caller, "catalog", locationsName, incarnationOf(name));
}

export function nameRegister(caller: Caller, name: string): RegisterClient<CatalogEntry> {
  return new RegisterClient(caller, "catalog", catalogName, name);
}

/** Null if the name is free, is a stream's, or is that of a query which is being deleted. */
export async function readQueryEntry(caller: Caller, name: string): Promise<QueryEntry | null> {
  const entry = await nameRegister(caller, name).read();
  return entry?.kind === "query" && !entry.deleted ? entry : null;
}

export function alertRegister(caller: Caller, name: string): RegisterClient<AlertEntry> {
  return new RegisterClient(caller, "catalog", alertsName, name);
}

export function directoryRegister(caller: Caller, incarnation: string): RegisterClient<Directory> {
  return new RegisterClient(caller, "directory", directoryName(incarnation), directoryKey);
}

/** As `RegisterClient.update`, for a stream that exists. Changes nothing, and returns null, once it is marked deleted. */
export async function updateDirectory(
  caller: Caller,
  incarnation: string,
  change: (directory: Directory) => Directory,
): Promise<Directory | null> {
  const register = directoryRegister(caller, incarnation);
  const directory = await register.update((current) => (current && !current.deleted ? change(current) : current));
  return directory?.deleted ? null : directory;
}

/** Has the register apply an edit itself, so that it cannot lose a race. Returns the directory just after, if any. */
export async function editDirectory(caller: Caller, incarnation: string, edit: Edit): Promise<Directory | null> {
  const name = directoryName(incarnation);
  const { held } = await requireAnswer(caller, () => askRegister(caller, "directory", name, "edit", { edit }));
  return held && (held.value as Directory | null);
}

/** In the order of their names. */
export function catalogEntries(caller: Caller): Promise<CatalogEntry[]> {
  return catalogValues(caller, catalogName);
}

/** `vacant` counts the keys of the page that have no value. */
export async function catalogPage<Value>(caller: Caller, name: string, page: ListRequest) {
  const reply = await requireAnswer(caller, () => askRegister(caller, "catalog", name, "list", page));
  return { values: reply.values as Value[], vacant: reply.vacant ?? 0, next: reply.next };
}

export async function catalogValues<Value>(
  caller: Caller,
  name: string,
  range: ListRequest = { after: "" },
): Promise<Value[]> {
  const entries: Value[] = [];
  for (let { after } = range; ; ) {
    const { values, next } = await catalogPage<Value>(caller, name, { ...range, after });
    entries.push(...values);
    if (next === null) return entries;
    after = next;
  }
}
