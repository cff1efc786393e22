import {
  type Envelope,
  type MethodName,
  messageFormat,
  type RequestOf,
  type RoleName,
} from "../core/protocol/messages/messages.ts";
import { done, gone, unreachable } from "../core/protocol/messages/reply.ts";
import { usageSuccessorOf } from "../core/usage/successor.ts";
import { Alarm, type AlarmHost, holdsData } from "./alarm.ts";
import { CallDepth, depths } from "./call-depth.ts";
import { type Caller, callDeadlineMs, type Events, type Port, type Socket } from "./port.ts";
import { forwardingStore } from "./storage/forwarding.ts";
import { type BilledStore, type Precision, UsageMeter, usageKey } from "./usage-meter.ts";

/** What a binding (Cloudflare or the simulator) provides to a caller. */
export interface Network extends Omit<Caller, "call" | "identity"> {
  /** Under the contract of `Caller.call`. */
  send(role: RoleName, name: string, envelope: Envelope, deadlineMs: number): Promise<unknown>;
}

/** What a binding provides to an object. */
export interface Platform extends Network, Pick<Port, "post" | "bucket" | "isolate">, Pick<AlarmHost, "setAlarm"> {
  name(): string;
  readonly store: BilledStore;
  socket(id: string): Socket | undefined;
  socketCount(): number;
  /** Keeps the object in memory until `work` settles. */
  hold(work: Promise<unknown>): void;
  /** Removes everything stored, and the alarm. */
  clear(): Promise<void>;
  /** Discards the object's memory and its uncommitted writes, and fails whatever is in progress. */
  abort(error: unknown): void;
}

export type RoleClass = (new (port: Port) => Events) & { readonly usagePrecision?: Precision };

/** `depth` is that of the calling Worker. An object's depth changes with each request, so `RoleHost` overwrites it. */
export function callerOver(network: Network, identity: object = {}, depth: number = depths.worker): Caller {
  return {
    identity,
    geography: network.geography,
    tunables: network.tunables,
    now: () => network.now(),
    random: () => network.random(),
    sleep: (durationMs) => network.sleep(durationMs),
    log: (event) => network.log(event),
    call(role, name, method, request, deadlineMs = callDeadlineMs) {
      const envelope = { format: messageFormat, method: method as MethodName, request, depth: depth + 1 };
      return network.send(role, name, envelope, deadlineMs) as Promise<never>;
    },
  };
}

/** Unwinds the work of an instance that was erased while it waited. */
class Erased extends Error {}

/**
 * Runs a role on a platform. It holds the rules that must be the same on Cloudflare and in the simulator: one abort
 * path, one alarm, one usage meter, and no more work after `erase`.
 */
export class RoleHost {
  readonly #platform: Platform;
  readonly #roleClass: RoleClass;
  readonly #depth = new CallDepth();
  #role: Events | undefined;
  #alarm: Alarm;
  #usage: UsageMeter;
  /** Events and background work that have yet to end. */
  #working = 0;

  constructor(platform: Platform, roleClass: RoleClass, alarmAt: number | null) {
    this.#platform = platform;
    this.#roleClass = roleClass;
    this.#alarm = this.#newAlarm(alarmAt);
    this.#usage = new UsageMeter(platform.store, platform.now(), roleClass.usagePrecision);
  }

  async receive({ format, method, request, depth = depths.fromWorker }: Envelope): Promise<unknown> {
    this.countRequests(1);
    this.#depth.arrived(depth);
    // Old and new code overlap during a deploy; the caller's retry will find the new.
    if (format > messageFormat) return unreachable;
    if (method === "ping") return this.#runEvent(() => (holdsData(this.#platform.store) ? done : gone), "coarseReads");
    if (method === "usage") return this.#runEvent(() => this.#reportUsage());
    if (method === "bequeath")
      return this.#runEvent(() => this.#inherit(request as RequestOf<"directory", "bequeath">));
    return this.#runEvent(() => {
      const role = this.#currentRole();
      const handler = (role as Record<string, ((request: unknown) => unknown) | undefined>)[method];
      return handler ? handler.call(role, request) : unreachable;
    });
  }

  async alarm(): Promise<void> {
    this.countRequests(1);
    this.#depth.arrived(depths.alarm);
    this.#alarm.started();
    await this.#run(() => this.#currentRole().alarm?.());
  }

  /** Calls and alarms are counted here. A binding uses this for whatever else its platform bills as requests. */
  countRequests(requests: number): void {
    this.#usage.pending.requests += requests;
  }

  /** Runs an event of a socket. */
  handle(event: (role: Events) => unknown): Promise<unknown> {
    this.#depth.arrived(depths.fromWorker);
    return this.#runEvent(() => event(this.#currentRole()));
  }

  #currentRole(): Events {
    this.#role ??= new this.#roleClass(this.#newPort());
    return this.#role;
  }

  /** Runs an event from outside. Each is a chance to restore an alarm that was lost. */
  #runEvent(work: () => unknown, precision?: Precision): Promise<unknown> {
    const working = this.#working > 0;
    return this.#run(() => {
      this.#alarm.repair(working);
      return work();
    }, precision);
  }

  /** After a throw, memory and storage may disagree, so both go back to the last commit. */
  async #run(work: () => unknown, precision?: Precision): Promise<unknown> {
    this.#working++;
    try {
      const answer = await work();
      if (this.#working === 1) this.#alarm.markIfIdle();
      this.#usage.endEvent(this.#platform.now(), this.#alarm.at, precision);
      return answer;
    } catch (error) {
      if (error instanceof Erased) return gone;
      this.#abort(error);
      return unreachable;
    } finally {
      this.#working--;
    }
  }

  #abort(error: unknown): void {
    const cause = (error instanceof Error && error.stack) || String(error);
    this.#platform.log({ event: "aborted", object: this.#platform.name(), error: cause });
    this.#platform.abort(error);
  }

  #newAlarm(at: number | null): Alarm {
    const platform = this.#platform;
    const setAlarm = (timeMs: number) => {
      this.#usage.pending.rowsWritten++;
      return platform.setAlarm(timeMs);
    };
    const abort = (error: unknown) => this.#abort(error);
    return new Alarm({ store: platform.store, now: () => platform.now(), setAlarm, abort }, at);
  }

  #reportUsage() {
    const role = "bucketBytes" in this.#roleClass.prototype ? this.#currentRole() : undefined;
    return { ...done, ...this.#usage.usage(this.#platform.now()), bucketBytes: role?.bucketBytes?.() ?? 0 };
  }

  #inherit({ testator, days }: RequestOf<"directory", "bequeath">) {
    this.#usage.inherit(testator, days, this.#platform.now());
    return done;
  }

  /** Clears the store. The usage counts go to a successor in one attempt, which nothing waits for. */
  async #clear(): Promise<void> {
    const platform = this.#platform;
    const [name, now] = [platform.name(), platform.now()];
    const successor = platform.store.get(usageKey) === undefined ? undefined : usageSuccessorOf(name);
    const { days } = this.#usage.usage(now);
    const cleared = platform.clear();
    this.#usage = new UsageMeter(platform.store, now, this.#roleClass.usagePrecision);
    await cleared;
    if (successor && !this.#depth.tooDeep)
      platform.hold(
        this.#newCaller().call(successor.role, successor.name, "bequeath", { testator: `${name} ${now}`, days }),
      );
  }

  #newCaller(): Caller {
    return callerOver({ ...this.#platform, send: (...parameters) => this.#send(...parameters) });
  }

  #send(...[role, name, envelope, deadlineMs]: Parameters<Network["send"]>): Promise<unknown> {
    if (this.#depth.tooDeep) return this.#sendLater(role, name, structuredClone(envelope), deadlineMs);
    return this.#platform.send(role, name, { ...envelope, depth: this.#depth.next }, deadlineMs);
  }

  /** Waits for a shallower event, and sets the alarm to be sure of one. */
  async #sendLater(...[role, name, envelope, deadlineMs]: Parameters<Network["send"]>): Promise<unknown> {
    const platform = this.#platform;
    const endsAt = platform.now() + deadlineMs;
    this.#alarm.setBy(platform.now());
    await Promise.race([this.#depth.shallower(), platform.sleep(deadlineMs)]);
    const leftMs = endsAt - platform.now();
    return leftMs > 0 ? this.#send(role, name, envelope, leftMs) : unreachable;
  }

  #newPort(): Port {
    const platform = this.#platform;
    const caller = this.#newCaller();
    let erased = false;
    const unlessErased = <Value>(value: Value): Value => {
      if (erased) throw new Erased();
      return value;
    };
    const erase = async () => {
      unlessErased(undefined);
      erased = true;
      this.#role = undefined;
      this.#alarm = this.#newAlarm(null);
      await this.#clear();
    };
    const billed = <Value>(kind: "bucketWrites" | "bucketReads", operation: Promise<Value>) => {
      this.#usage.pending[kind]++;
      return operation.then(unlessErased);
    };
    return {
      ...caller,
      get name() {
        return platform.name();
      },
      isolate: platform.isolate,
      store: forwardingStore(() => unlessErased(platform.store)),
      sleep: (durationMs) => caller.sleep(durationMs).then(unlessErased),
      call: (...parameters) => caller.call(...parameters).then(unlessErased),
      post: (request) => platform.post(request).then(unlessErased),
      bucket: {
        put: (key, bytes) => billed("bucketWrites", platform.bucket.put(key, bytes)),
        get: (key, range) => billed("bucketReads", platform.bucket.get(key, range)),
        delete: (keys) => platform.bucket.delete(keys).then(unlessErased),
        list: (prefix, after) => billed("bucketWrites", platform.bucket.list(prefix, after)),
      },
      wakeBy: (timeMs) => unlessErased(this.#alarm).setBy(timeMs),
      socket: (id) => platform.socket(id),
      socketCount: () => platform.socketCount(),
      background: (work) => platform.hold(this.#run(() => work)),
      erase,
      expire: () => erase().then(unlessErased) as Promise<never>,
    };
  }
}
