import { receiveMulticast } from "../../cluster/multicast/multicast.ts";
import { cloudflareGeography } from "../../core/cost-space/cloudflare-geography.ts";
import type { Geography, Location } from "../../core/cost-space/network-map.ts";
import { CostSpace } from "../../core/cost-space/space.ts";
import type { LogEvent } from "../../core/protocol/log.ts";
import type { ObjectRole } from "../../core/protocol/messages/messages.ts";
import { unreachable } from "../../core/protocol/messages/reply.ts";
import { hostIn } from "../../core/protocol/names.ts";
import { defaultTunables, type Tunables } from "../../core/protocol/tunables.ts";
import type { Caller, WebhookOutcome, WebhookRequest } from "../../runtime/port.ts";
import { callerOver, type Network } from "../../runtime/role-host.ts";
import { SimulatedBucket } from "./bucket.ts";
import { type FaultKind, type Faults, noFaults } from "./faults.ts";
import type { Message, Tampering } from "./message.ts";
import { type Environment, SimulatedObject } from "./object.ts";
import { Random } from "./random.ts";
import { Scheduler } from "./scheduler.ts";
import { carried } from "./wire.ts";

const depthMax = 16;
const messageBytesMax = 32 * 1024 * 1024;

/** Simulates the platform in one process and on virtual time: its objects, and an unreliable network between them. */
export class Cluster implements Environment {
  readonly random: Random;
  readonly scheduler: Scheduler;
  faults: Faults = noFaults;
  /** Set this before the first call. */
  geography: Geography = cloudflareGeography;
  /** Roles read this one object, so a test may change its values at any time. */
  readonly tunables: Tunables = { ...defaultTunables };
  readonly bucket: SimulatedBucket = new SimulatedBucket(this);
  /** A message takes half of this round trip, plus a few random milliseconds. */
  roundTripMs: (from: Location, to: Location) => number = () => 0;
  tamper: (message: Message) => Tampering = () => undefined;
  /** Delays a call that has reached an object, to model a busy host. By default there is no delay. */
  queue: (message: Message, served: () => void) => void = (_, served) => served();
  /** The webhook receiver. Returns the status or the whole answer, or undefined for no answer. */
  receiver: (request: WebhookRequest) => number | WebhookOutcome | undefined = () => undefined;
  /** Discards log events by default. */
  log: (event: LogEvent) => void = () => {};
  /** Called with each message as it is sent. They must not change it. */
  readonly taps: ((message: Message) => void)[] = [];
  /** Called with each reply when its turn commits, whether or not the reply will arrive. */
  readonly observers: ((message: Message, reply: unknown) => void)[] = [];
  /** Names of objects that no call reaches, and of hosts that are cut off from all others. */
  readonly unreachable = new Set<string>();
  /** Hosts that are cut off in one direction: nothing reaches a deaf host, and nothing leaves a mute one. */
  readonly deaf = new Set<Location>();
  readonly mute = new Set<Location>();
  /** Errors thrown by roles, platform limits that were exceeded, and violations that the watchers found. */
  readonly bugs: string[] = [];
  /** Counts how often each fault was injected and each rare branch was taken. */
  readonly notes = new Map<string, number>();
  /** Calls and alarms that reached an object: what the platform bills. */
  requests = 0;
  depthPeak = 0;
  /** No alarm runs before this time. */
  stoppedUntil = 0;
  readonly #objects = new Map<string, SimulatedObject>();

  constructor(seed: number, startMs: number) {
    this.random = new Random(seed);
    this.scheduler = new Scheduler(startMs);
  }

  get objects(): SimulatedObject[] {
    return [...this.#objects.values()];
  }

  get rowsWritten(): number {
    return this.objects.reduce((rows, { store, alarmsSet }) => rows + store.rowsWritten + alarmsSet, 0);
  }

  object(role: ObjectRole, name: string): SimulatedObject {
    const object = this.#objects.get(name) ?? new SimulatedObject(this, role, name);
    this.#objects.set(name, object);
    return object;
  }

  /** Returns a caller that acts as a stateless Worker running at `origin`. */
  worker(origin: Location = "enam", from: Message["from"] = "worker", ownDepth = 1): Caller {
    const network: Network = {
      geography: this.geography,
      tunables: this.tunables,
      now: () => this.scheduler.now,
      random: () => this.random.next(),
      sleep: (durationMs) => this.scheduler.sleep(durationMs),
      log: (event) => this.log(event),
      send: (role, name, envelope, deadlineMs) =>
        new Promise((settle) =>
          this.transmit({ from, fromName: "", origin, role, name, envelope, depth: ownDepth + 1, deadlineMs }, settle),
        ),
    };
    return callerOver(network, {}, ownDepth);
  }

  /** Stops the whole service, as when `serve` is killed. Nobody may call it until the returned promise settles. */
  stopFor(durationMs: number): Promise<void> {
    this.stoppedUntil = this.scheduler.now + durationMs;
    for (const object of this.objects) object.restart();
    return this.scheduler.sleep(durationMs);
  }

  /** Gives messages the latencies of the geography's seed map. */
  spreadOverTheWorld(): void {
    const space = CostSpace.of(this.geography.seed);
    this.roundTripMs = (from, to) => space.roundTripMs(from, to);
  }

  note(what: string, times = 1): void {
    this.notes.set(what, (this.notes.get(what) ?? 0) + times);
  }

  strikes(fault: FaultKind): boolean {
    const struck = this.random.chance(this.faults[fault]);
    if (struck) this.note(`fault: ${fault}`);
    return struck;
  }

  /** `settle` is called once: with the reply, or with `unreachable` by the deadline. */
  transmit(message: Message, settle: (reply: unknown) => void): void {
    const { origin, role, name, envelope, depth } = message;
    // A Worker runs where it is called.
    const destination = hostIn(name) ?? origin;
    const latencyMs = () => this.#latencyMs() + this.roundTripMs(origin, destination) / 2;
    const { scheduler } = this;
    for (const tap of this.taps) tap(message);
    const tampered =
      this.#severed(origin, destination) || this.unreachable.has(name) ? "request" : this.tamper(message);
    let settled = false;
    const answer = (reply: unknown) => {
      if (settled) return;
      settled = true;
      cancelDeadline();
      settle(reply);
    };
    const cancelDeadline = scheduler.after(message.deadlineMs, () => answer(unreachable));
    const lose = () => {
      if (this.random.chance(0.5)) scheduler.after(latencyMs(), () => answer(unreachable));
    };
    const deliver = (onReply: (reply: unknown) => void) =>
      scheduler.after(latencyMs() + (typeof tampered === "object" ? tampered.delayMs : 0), () => {
        const answered = (reply: unknown) => {
          for (const observe of this.observers) observe(message, reply);
          onReply(reply);
        };
        if (role === "multicast") {
          const failed = (error: Error) => this.bugs.push(`The multicast Worker: ${error.stack}`);
          return void receiveMulticast(this.worker(origin, role, depth), this.#carry(envelope, message)).then(
            answered,
            failed,
          );
        }
        this.requests++;
        this.queue(message, () => this.object(role, name).receive(this.#carry(envelope, message), depth, answered));
      });

    const respond = (reply: unknown) => {
      const copy = this.#carry(reply, message);
      if (tampered === "reply" || this.#severed(destination, origin) || this.strikes("replyLoss")) lose();
      else scheduler.after(latencyMs(), () => answer(copy));
    };

    this.checkDepth(`${role}.${envelope.method}`, depth);
    if (this.strikes("duplication")) deliver(() => {});
    if (tampered === "request" || this.strikes("requestLoss")) lose();
    else deliver(respond);
  }

  checkDepth(callee: string, depth: number): void {
    this.depthPeak = Math.max(this.depthPeak, depth);
    if (depth > depthMax) this.bugs.push(`${callee} was called at depth ${depth}.`);
  }

  post(request: WebhookRequest, settle: (posted: WebhookOutcome) => void): void {
    const answer = this.strikes("requestLoss") ? undefined : this.receiver(request);
    const answered = answer !== undefined && !this.strikes("replyLoss");
    this.scheduler.after(answered ? this.random.between(1, 100) : request.deadlineMs, () =>
      settle(answered ? (typeof answer === "number" ? { status: answer } : answer) : { error: "No answer." }),
    );
  }

  #severed(from: Location, to: Location): boolean {
    return (
      from !== to &&
      (this.unreachable.has(from) || this.unreachable.has(to) || this.mute.has(from) || this.deaf.has(to))
    );
  }

  #latencyMs(): number {
    return this.random.between(1, 10) + (this.strikes("delay") ? this.random.between(0, this.faults.delayMsMax) : 0);
  }

  #carry<Value>(value: Value, { role, envelope }: Message): Value {
    const { copy, bytes } = carried(value);
    if (bytes > messageBytesMax) this.bugs.push(`A message of ${role}.${envelope.method} has ${bytes} bytes.`);
    return copy;
  }
}
