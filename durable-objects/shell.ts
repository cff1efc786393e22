import {
  done,
  type Envelope,
  gone,
  messageFormat,
  type RequestOf,
  type RoleName,
  unreachable,
} from "../core/protocol/messages.ts";
import { Account, type BilledStore, heirOf, type Thrift } from "./account.ts";
import { type Caller, callDeadlineMs, type Events, type Port, type Socket } from "./port.ts";

/** What a binding provides to a caller. */
export interface Network extends Omit<Caller, "call" | "identity"> {
  /** Under the contract of `Caller.call`. */
  send(role: RoleName, name: string, envelope: Envelope, deadlineMs: number): Promise<unknown>;
}

/** What a binding provides to an object. */
export interface Platform extends Network, Pick<Port, "post"> {
  name(): string;
  readonly store: BilledStore;
  setAlarm(timeMs: number): void;
  socket(id: string): Socket | undefined;
  socketCount(): number;
  /** Keeps the object in memory until `work` settles. */
  hold(work: Promise<unknown>): void;
  /** Removes everything stored, and the alarm. */
  clear(): Promise<void>;
  /** Discards the object's memory and its uncommitted writes, and fails whatever is in progress. */
  abort(error: unknown): void;
}

export type RoleClass = (new (port: Port) => Events) & { readonly thrift?: Thrift };

export function callerOver(network: Network, identity: object = {}): Caller {
  return {
    identity,
    geography: network.geography,
    now: () => network.now(),
    random: () => network.random(),
    sleep: (durationMs) => network.sleep(durationMs),
    log: (event) => network.log(event),
    call: (role, name, method, request, deadlineMs = callDeadlineMs) =>
      network.send(role, name, { format: messageFormat, method, request }, deadlineMs) as Promise<never>,
  };
}

/** An alarm this far overdue is set again, in case the platform dropped it. */
const overdueMs = 5000;

/** Unwinds the work of an instance that was erased while it waited. */
class Erased extends Error {}

/**
 * Runs a role on a platform. The rules that must be the same on Cloudflare and in the simulator are here: one abort
 * path, one alarm, one account of what is billed, and no life after `erase`.
 */
export class Shell {
  readonly #platform: Platform;
  readonly #roleClass: RoleClass;
  #role: Events | undefined;
  #alarmAt: number | null;
  #account: Account;

  constructor(platform: Platform, roleClass: RoleClass, alarmAt: number | null) {
    this.#platform = platform;
    this.#roleClass = roleClass;
    this.#alarmAt = alarmAt;
    this.#account = new Account(platform.store, platform.now(), roleClass.thrift);
  }

  async receive({ format, method, request }: Envelope): Promise<unknown> {
    this.countRequests(1);
    // Old and new code overlap during a deploy; the caller's retry will find the new.
    if (format > messageFormat) return unreachable;
    if (method === "usage") return this.#guard(() => ({ ...done, ...this.#account.usage(this.#platform.now()) }));
    if (method === "bequeath") return this.#guard(() => this.#inherit(request as RequestOf<"directory", "bequeath">));
    return this.handle((role) => {
      const handler = (role as Record<string, ((request: unknown) => unknown) | undefined>)[method];
      return handler ? handler.call(role, request) : unreachable;
    });
  }

  async alarm(): Promise<void> {
    this.countRequests(1);
    this.#alarmAt = null;
    await this.handle((role) => role.alarm?.());
  }

  /** Calls and alarms count themselves. A binding adds what else its platform bills as requests. */
  countRequests(requests: number): void {
    this.#account.countRequests(requests);
  }

  handle(event: (role: Events) => unknown): Promise<unknown> {
    return this.#guard(() => {
      this.#role ??= new this.#roleClass(this.#newPort());
      return event(this.#role);
    });
  }

  /** After a throw, memory and storage may disagree, so both go back to the last commit. */
  async #guard(work: () => unknown): Promise<unknown> {
    try {
      const answer = await work();
      this.#account.settle(this.#platform.now(), this.#alarmAt);
      return answer;
    } catch (error) {
      if (error instanceof Erased) return gone;
      const cause = (error instanceof Error && error.stack) || String(error);
      this.#platform.log({ event: "aborted", object: this.#platform.name(), error: cause });
      this.#platform.abort(error);
      return unreachable;
    }
  }

  #inherit({ testator, days }: RequestOf<"directory", "bequeath">) {
    this.#account.inherit(testator, days, this.#platform.now());
    return done;
  }

  /** The counts go to an heir in one attempt, which nothing waits for. */
  async #clear(): Promise<void> {
    const platform = this.#platform;
    const [name, now] = [platform.name(), platform.now()];
    const heir = this.#account.empty ? undefined : heirOf(name);
    const { days } = this.#account.usage(now);
    const cleared = platform.clear();
    this.#account = new Account(platform.store, now, this.#roleClass.thrift);
    await cleared;
    if (heir)
      platform.hold(callerOver(platform).call(heir.role, heir.name, "bequeath", { testator: `${name} ${now}`, days }));
  }

  #newPort(): Port {
    const platform = this.#platform;
    const { store } = platform;
    const caller = callerOver(platform);
    let erased = false;
    const unlessErased = <Value>(value: Value): Value => {
      if (erased) throw new Erased();
      return value;
    };
    const erase = async () => {
      unlessErased(undefined);
      erased = true;
      this.#role = undefined;
      this.#alarmAt = null;
      await this.#clear();
    };
    return {
      ...caller,
      get name() {
        return platform.name();
      },
      store: {
        get: (key) => unlessErased(store).get(key),
        put: (key, value) => unlessErased(store).put(key, value),
        keys: (range, options) => unlessErased(store).keys(range, options),
        delete: (range) => unlessErased(store).delete(range),
      },
      sleep: (durationMs) => caller.sleep(durationMs).then(unlessErased),
      call: (...parameters) => caller.call(...parameters).then(unlessErased),
      post: (request) => platform.post(request).then(unlessErased),
      wakeBy: (timeMs) => this.#wakeBy(unlessErased(timeMs)),
      socket: (id) => platform.socket(id),
      socketCount: () => platform.socketCount(),
      background: (work) => platform.hold(this.#guard(() => work)),
      erase,
      expire: () => erase().then(unlessErased) as Promise<never>,
    };
  }

  #wakeBy(timeMs: number): void {
    if (timeMs === Number.POSITIVE_INFINITY) return;
    const now = this.#platform.now();
    // An alarm set for exactly now can stall.
    const wanted = Math.max(Math.ceil(timeMs), now + 1);
    const current = this.#alarmAt;
    if (current !== null && current <= wanted && current > now - overdueMs) return;
    this.#alarmAt = current !== null && current <= wanted ? now + 1 : wanted;
    this.#account.countAlarmSet();
    this.#platform.setAlarm(this.#alarmAt);
  }
}
