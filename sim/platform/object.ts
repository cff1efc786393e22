import type { Geography } from "../../core/cost-space/network-map.ts";
import type { LogEvent } from "../../core/protocol/log.ts";
import type { Envelope, ObjectRole } from "../../core/protocol/messages/messages.ts";
import { unreachable } from "../../core/protocol/messages/reply.ts";
import { hostIn } from "../../core/protocol/names.ts";
import type { Tunables } from "../../core/protocol/tunables.ts";
import { roles } from "../../durable-objects/roles.ts";
import type { WebhookOutcome, WebhookRequest } from "../../runtime/port.ts";
import { type Platform, RoleHost } from "../../runtime/role-host.ts";
import type { BilledStore } from "../../runtime/usage-meter.ts";
import type { SimulatedBucket } from "./bucket.ts";
import { type FaultKind, type Faults, InjectedFailure } from "./faults.ts";
import { MemoryStore } from "./memory-store.ts";
import type { Message } from "./message.ts";
import type { Random } from "./random.ts";
import type { Scheduler } from "./scheduler.ts";
import type { SimulatedSocket } from "./socket.ts";
import { carried } from "./wire.ts";

const idleMsMax = 10_000;
/** A failed alarm is retried after `firstMs`, doubling each time, and dropped after `runsMax` runs. */
const alarmRetry = { firstMs: 2000, runsMax: 6 } as const;

/** What a simulated object needs from its cluster: time, randomness, faults, the network, and counters. */
export interface Environment {
  readonly random: Random;
  readonly scheduler: Scheduler;
  readonly faults: Faults;
  readonly geography: Geography;
  readonly tunables: Tunables;
  readonly bucket: SimulatedBucket;
  readonly bugs: string[];
  requests: number;
  log(event: LogEvent): void;
  note(what: string): void;
  strikes(fault: FaultKind): boolean;
  readonly stoppedUntil: number;
  checkDepth(callee: string, depth: number): void;
  transmit(message: Message, settle: (reply: unknown) => void): void;
  post(request: WebhookRequest, settle: (outcome: WebhookOutcome) => void): void;
}

interface OpenRequest {
  depth: number;
  respond(reply: unknown): void;
}

/** An object's in-memory state, from a cold start until it restarts or is evicted. */
interface Instance {
  roleHost: RoleHost;
  skewMs: number;
  requests: OpenRequest[];
  /**
   * The call depth of the last request to arrive. workerd charges an outgoing call to the newest open request,
   * whichever request it was made for, and keeps that request open after its answer while the object has work under
   * way.
   */
  lastDepth: number;
  held: number;
  activeAt: number;
}

/**
 * Simulates one Durable Object: each turn commits or rolls back whole, it has one alarm, and it is evicted when idle.
 */
export class SimulatedObject {
  readonly role: ObjectRole;
  readonly name: string;
  readonly store = new MemoryStore();
  alarmsSet = 0;
  /** The total time within ten seconds of an event, during which the object may have been in memory. */
  awakeMs = 0;
  requestsPerSecondPeak = 0;
  /** How many of the next writes will fail. */
  failingWrites = 0;
  /** How many of the next attempts to set the alarm will fail. A failure leaves the alarm as it was. */
  failingAlarmSets = 0;
  readonly #cluster: Environment;
  readonly #sockets = new Map<string, SimulatedSocket>();
  #second = { at: 0, requests: 0 };
  #awakeUntil = 0;
  #instance: Instance | undefined;
  #alarm: { at: number; cancel(): void } | null = null;
  /** The current turn's outgoing effects and alarm change. They apply only if the turn commits. */
  #turn: { effects: (() => void)[]; alarmAt?: number | null; aborted: boolean } | undefined;

  constructor(cluster: Environment, role: ObjectRole, name: string) {
    this.#cluster = cluster;
    this.role = role;
    this.name = name;
  }

  receive(envelope: Envelope, depth: number, respond: (reply: unknown) => void): void {
    this.event((roleHost) => roleHost.receive(envelope), { depth, respond });
  }

  /** Runs one incoming event. */
  event(work: (roleHost: RoleHost) => Promise<unknown>, request: OpenRequest = { depth: 1, respond: () => {} }): void {
    const instance = this.#wake();
    const second = Math.floor(this.#cluster.scheduler.now / 1000);
    if (second !== this.#second.at) this.#second = { at: second, requests: 0 };
    this.requestsPerSecondPeak = Math.max(this.requestsPerSecondPeak, ++this.#second.requests);
    instance.requests.push(request);
    instance.lastDepth = request.depth;
    void work(instance.roleHost).then((reply) =>
      this.#afterCommit(() => {
        instance.requests.splice(instance.requests.indexOf(request), 1);
        request.respond(reply);
      }),
    );
  }

  get alarmAt(): number | null {
    return this.#alarm?.at ?? null;
  }

  get sockets(): SimulatedSocket[] {
    return [...this.#sockets.values()].filter(({ open }) => open);
  }

  accept(socket: SimulatedSocket): void {
    socket.gateway = { name: this.name, afterCommit: (effect) => this.#afterCommit(effect) };
    this.#sockets.set(socket.id, socket);
  }

  restart(): void {
    const requests = this.#instance?.requests ?? [];
    this.#instance = undefined;
    for (const socket of this.#sockets.values()) socket.close(1006);
    this.#sockets.clear();
    for (const request of requests) request.respond(unreachable);
  }

  #wake(): Instance {
    const { scheduler, random, faults } = this.#cluster;
    const old = this.#instance;
    const evicted = old && old.requests.length + old.held === 0 && scheduler.now - old.activeAt >= idleMsMax;
    this.#beginTurn();
    if (old && !evicted) return old;
    this.#cluster.note("cold starts");
    const instance = {
      skewMs: random.between(-faults.skewMsMax, faults.skewMsMax),
      requests: [],
      held: 0,
    } as unknown as Instance;
    instance.roleHost = new RoleHost(this.#platformFor(instance), roles[this.role], this.#alarm?.at ?? null);
    this.#instance = instance;
    return instance;
  }

  #platformFor(instance: Instance): Platform {
    const cluster = this.#cluster;
    /** Returns a promise that settles in a turn of this object, or never if this instance is gone by then. */
    const awaiting = <Value>(start: (settle: (value: Value) => void) => void) =>
      new Promise<Value>((resolve) =>
        this.#afterCommit(() =>
          start((value) => {
            if (this.#instance !== instance) return;
            this.#beginTurn();
            resolve(value);
          }),
        ),
      );
    return {
      geography: cluster.geography,
      tunables: cluster.tunables,
      bucket: cluster.bucket.bindingFor(awaiting),
      isolate: instance,
      name: () => this.name,
      store: this.#failingStore(),
      now: () => cluster.scheduler.now + instance.skewMs,
      random: () => cluster.random.next(),
      log: (event) => cluster.log(event),
      sleep: (durationMs) => awaiting<void>((settle) => cluster.scheduler.after(durationMs, settle)),
      send: (role, name, envelope, deadlineMs) => {
        const message = {
          from: this.role,
          fromName: this.name,
          origin: hostIn(this.name) ?? "enam",
          role,
          name,
          envelope: carried(envelope).copy,
          depth: instance.lastDepth + 1,
          deadlineMs,
        };
        return awaiting((settle) => cluster.transmit(message, settle));
      },
      post: (request) => {
        cluster.checkDepth("A webhook", instance.lastDepth + 1);
        return awaiting((settle) => cluster.post(request, settle));
      },
      setAlarm: async (timeMs) => {
        this.#failWhenDue("failingAlarmSets");
        this.alarmsSet++;
        this.#beginTurn().alarmAt = timeMs;
      },
      socket: (id) => (this.#sockets.get(id)?.open ? this.#sockets.get(id) : undefined),
      socketCount: () => this.sockets.length,
      hold: (work) => {
        instance.held++;
        void work.then(() => instance.held--);
      },
      clear: async () => {
        this.store.delete({ from: "", to: "\x80" });
        this.#beginTurn().alarmAt = null;
      },
      abort: (error) => {
        if (!(error instanceof InjectedFailure)) cluster.bugs.push(`${this.name}: ${(error as Error).stack}`);
        this.#beginTurn().aborted = true;
      },
    };
  }

  #failingStore(): BilledStore {
    const { store } = this;
    return {
      get rowsWritten() {
        return store.rowsWritten;
      },
      get bytes() {
        return store.bytes;
      },
      get: (key) => store.get(key),
      keys: (range, options) => store.keys(range, options),
      delete: (range) => store.delete(range),
      put: (key, value) => {
        this.#failWhenDue("failingWrites");
        store.put(key, value);
      },
    };
  }

  #failWhenDue(counter: "failingWrites" | "failingAlarmSets"): void {
    if (this[counter] === 0 && !this.#cluster.strikes("storageFailure")) return;
    this[counter] = Math.max(0, this[counter] - 1);
    throw new InjectedFailure();
  }

  #afterCommit(effect: () => void): void {
    this.#beginTurn().effects.push(effect);
  }

  #beginTurn() {
    if (!this.#turn) this.#cluster.scheduler.afterTurn(() => this.#endTurn());
    this.#turn ??= { effects: [], aborted: false };
    return this.#turn;
  }

  #endTurn(): void {
    const { effects, alarmAt, aborted } = this.#turn!;
    const { random, scheduler } = this.#cluster;
    this.#turn = undefined;
    const restarts = aborted || this.#cluster.strikes("restart");
    if (aborted || (restarts && random.chance(0.5))) this.store.rollBack();
    else {
      this.store.commit();
      if (alarmAt !== undefined) this.#arm(alarmAt);
    }
    if (restarts) this.restart();
    else for (const effect of effects) effect();
    if (this.#instance) this.#instance.activeAt = scheduler.now;
    this.awakeMs += Math.min(idleMsMax, scheduler.now + idleMsMax - this.#awakeUntil);
    this.#awakeUntil = scheduler.now + idleMsMax;
  }

  #arm(at: number | null, extraDelayMs = 0, failures = 0): void {
    const cluster = this.#cluster;
    this.#alarm?.cancel();
    this.#alarm = null;
    if (at === null) return;
    const dueInMs = Math.max(0, at - cluster.scheduler.now - (this.#instance?.skewMs ?? 0));
    const lateMs = cluster.strikes("lateAlarm") ? cluster.random.between(0, 60_000) : 0;
    const alarm = { at, cancel: cluster.scheduler.after(dueInMs + lateMs + extraDelayMs, () => ring()) };
    const respond = (reply: unknown) => {
      if (this.#alarm !== alarm) return;
      this.#alarm = null;
      if (reply !== unreachable) {
        if (cluster.strikes("repeatedAlarm")) this.#arm(at, alarmRetry.firstMs);
      } else if (failures + 1 < alarmRetry.runsMax) this.#arm(at, alarmRetry.firstMs * 2 ** failures, failures + 1);
      else cluster.note("alarms dropped");
    };
    const ring = () => {
      cluster.requests++;
      const stoppedMs = cluster.stoppedUntil - cluster.scheduler.now;
      if (stoppedMs > 0) this.#arm(at, stoppedMs, failures);
      else this.event((roleHost) => roleHost.alarm(), { depth: 1, respond });
    };
    this.#alarm = alarm;
  }
}
