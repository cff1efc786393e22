import { DurableObject, exports } from "cloudflare:workers";
import { cloudflareGeography } from "../../core/cost-space/cloudflare-geography.ts";
import { type Exhaustion, exhaustionIn } from "../../core/protocol/exhaustion.ts";
import { type LogEvent, logLevels } from "../../core/protocol/log.ts";
import type { Envelope, ObjectRole } from "../../core/protocol/messages/messages.ts";
import { type Refusal, unreachable } from "../../core/protocol/messages/reply.ts";
import { hostIn } from "../../core/protocol/names.ts";
import type { Region } from "../../core/protocol/regions.ts";
import { roles } from "../../durable-objects/roles.ts";
import { depths } from "../call-depth.ts";
import { LogLines } from "../log-lines.ts";
import {
  type Caller,
  newSocketState,
  type Socket,
  type SocketState,
  type WebhookOutcome,
  type WebhookRequest,
} from "../port.ts";
import { callerOver, type Network, type Platform, type RoleClass, RoleHost } from "../role-host.ts";
import { GroupCommit } from "./group-commit.ts";
import { SqlStore } from "./sql-store.ts";

/** The bindings of wrangler.toml. */
export type Namespaces = { [Role in ObjectRole as Uppercase<Role>]: DurableObjectNamespace };

const isolate = {};
const logLines = new LogLines();
/** The share of a request at which the platform bills a message from a socket. */
const messageRequests = 1 / 20;

function log(event: LogEvent): void {
  const line = logLines.lineFor(event, Date.now());
  if (line) console[logLevels[event.event]](line);
}

/** The last time that a call or a write in this isolate failed because something had run out. */
export const lastExhaustion: { at: number; cause?: Exhaustion } = { at: Number.NEGATIVE_INFINITY };

function noteExhaustion(error: unknown): Exhaustion | undefined {
  const cause = exhaustionIn(error);
  if (!cause) return undefined;
  Object.assign(lastExhaustion, { at: Date.now(), cause });
  log({ event: "exhausted", ...cause });
  return cause;
}

/** For the stateless Worker. It has a `depth` when an object has called it. */
export function cloudflareCaller(namespaces: Namespaces, depth?: number): Caller {
  return callerOver(networkOver(namespaces, "worker"), isolate, depth);
}

/** A new stub each time, since one that has thrown may be broken for good. */
export function stubOf(namespaces: Namespaces, role: ObjectRole, name: string): DurableObjectStub {
  const locationHint = hostIn(name) as DurableObjectLocationHint | undefined;
  return namespaces[role.toUpperCase() as Uppercase<ObjectRole>].getByName(name, locationHint && { locationHint });
}

function networkOver(namespaces: Namespaces, from: "worker" | "object"): Network {
  const refusalFor = (error: unknown, object: string, { method }: Envelope): Refusal => {
    log({ event: "call_failed", object, method, error: String(error) });
    const cause = noteExhaustion(error);
    // A quota is the whole account's, so a request need not try again or look for a replica. Objects back off.
    if (cause?.code === "quota_exceeded" && from === "worker")
      return { ok: false, code: "cut_off", message: cause.message };
    if (!(error as { overloaded?: boolean }).overloaded) return unreachable;
    return { ok: false, code: "overloaded", message: "The platform reports that an object is overloaded." };
  };
  return {
    geography: cloudflareGeography,
    now: () => Date.now(),
    random: () => Math.random(),
    sleep: (durationMs) => scheduler.wait(durationMs),
    log,
    send: (role, name, envelope, deadlineMs) =>
      new Promise((resolve) => {
        const deadline = setTimeout(
          () => resolve(refusalFor(`No answer within ${Math.round(deadlineMs)} ms.`, name, envelope)),
          deadlineMs,
        );
        const stub =
          role === "multicast" ? (exports as Record<string, unknown>).Multicast : stubOf(namespaces, role, name);
        (stub as Pick<RoleObject, "receive">)
          .receive(envelope, name)
          .then(resolve, (error) => resolve(refusalFor(error, name, envelope)))
          .finally(() => clearTimeout(deadline));
      }),
  };
}

async function post({ url, headers, body, deadlineMs }: WebhookRequest): Promise<WebhookOutcome> {
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), deadlineMs);
  try {
    const answer = await fetch(url, { method: "POST", headers, body, redirect: "manual", signal: deadline.signal });
    await answer.body?.cancel();
    return { status: answer.status };
  } catch {
    // The platform's own message may quote the URL, which often holds a secret.
    return { error: deadline.signal.aborted ? `No answer within ${deadlineMs} ms.` : "The connection failed." };
  } finally {
    clearTimeout(timer);
  }
}

/** The object's name is here too, for when a socket wakes it. */
type Attachment = Pick<Socket, "id" | "region" | "meter"> & { object: string };

/** There must be only one for each WebSocket, since it keeps the meter at hand. */
class PlatformSocket implements Socket {
  readonly id: string;
  readonly region: Region;
  readonly #webSocket: WebSocket;
  #attachment: Attachment;

  constructor(webSocket: WebSocket, attachment: Attachment) {
    this.id = attachment.id;
    this.region = attachment.region;
    this.#webSocket = webSocket;
    this.#attachment = attachment;
  }

  get open(): boolean {
    return this.#webSocket.readyState === WebSocket.OPEN;
  }

  get meter(): SocketState {
    return this.#attachment.meter;
  }

  set meter(meter: SocketState) {
    this.#attachment.meter = meter;
    this.#webSocket.serializeAttachment(this.#attachment);
  }

  send(text: string): void {
    if (this.open) this.#webSocket.send(text);
  }

  close(code: number, reason: string): void {
    if (this.#webSocket.readyState !== WebSocket.CLOSED) this.#webSocket.close(code, reason);
  }
}

const nameKey = "name";

/** A Durable Object that runs one role. */
export class RoleObject extends DurableObject<Namespaces> {
  #shell!: RoleHost;
  /**
   * An object that an alarm wakes after a restart is not told its name. So the name is stored with whatever can wake it,
   * and comes with every call in case it woke blank.
   */
  #name: string | undefined;
  /** A call that the gatherer has held is as deep as the last that came meanwhile. */
  #lastDepth: number = depths.fromWorker;
  readonly #sockets = new Map<string, PlatformSocket>();
  readonly #gatherer = new GroupCommit(() => scheduler.wait(0));

  constructor(ctx: DurableObjectState, namespaces: Namespaces, roleClass: RoleClass) {
    super(ctx, namespaces);
    const store = new SqlStore(ctx.storage);
    this.#name = ctx.id.name ?? ctx.storage.kv.get<string>(nameKey);
    const platform: Platform = {
      ...networkOver(namespaces, "object"),
      name: () => this.#name!,
      store,
      setAlarm: (timeMs) => {
        this.#storeName();
        return ctx.storage.setAlarm(timeMs);
      },
      socket: (id) => {
        const socket = this.#sockets.get(id) ?? ctx.getWebSockets(id).map((found) => this.#socketOver(found))[0];
        return socket?.open ? socket : undefined;
      },
      socketCount: () => ctx.getWebSockets().length,
      post,
      hold: (work) => ctx.waitUntil(work),
      clear: () => store.clear(),
      // The reason is what callers catch. Other errors may quote what the object holds.
      abort: (error) => ctx.abort(noteExhaustion(error) ? String(error) : "The object threw, and was reset."),
    };
    void ctx.blockConcurrencyWhile(async () => {
      this.#shell = new RoleHost(platform, roleClass, await ctx.storage.getAlarm());
    });
  }

  /** Static, so that it is no part of what a stub can call. The name is known before the object's role runs. */
  static nameOf(object: RoleObject): string | undefined {
    return object.#name;
  }

  receive(envelope: Envelope, name: string): Promise<unknown> {
    this.#name = name;
    this.#lastDepth = envelope.depth ?? depths.fromWorker;
    const receive = () => this.#shell.receive({ ...envelope, depth: this.#lastDepth });
    return envelope.method === "ingest" ? this.#gatherer.run(receive) : receive();
  }

  override alarm(): Promise<void> {
    return this.#shell.alarm();
  }

  /** Takes a WebSocket upgrade that the Worker has authorised, or answers 503 if it is full. */
  override async fetch(request: Request): Promise<Response> {
    const parameters = Object.fromEntries(new URL(request.url).searchParams);
    const object = parameters.name!;
    this.#name = object;
    this.#shell.countRequests(1);
    const admitted = await this.#shell.handle((role) => role.admits?.(parameters.resuming === "true"));
    if (admitted !== true) return new Response(null, { status: 503 });

    const { 0: client, 1: server } = new WebSocketPair();
    const id = crypto.randomUUID();
    this.ctx.acceptWebSocket(server, [id]);
    this.ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair("ping", "pong"));
    server.serializeAttachment({
      id,
      region: parameters.region as Region,
      meter: newSocketState,
      object,
    } satisfies Attachment);
    const socket = this.#socketOver(server);
    this.ctx.waitUntil(this.#shell.handle((role) => role.socketOpened?.(socket, parameters)));
    return new Response(null, { status: 101, webSocket: client });
  }

  override async webSocketMessage(webSocket: WebSocket, message: string | ArrayBuffer): Promise<void> {
    const socket = this.#socketOver(webSocket);
    this.#shell.countRequests(messageRequests);
    await this.#shell.handle((role) => role.socketMessage?.(socket, message));
  }

  override async webSocketClose(webSocket: WebSocket): Promise<void> {
    const socket = this.#socketOver(webSocket);
    socket.close(1000, "");
    await this.#shell.handle((role) => role.socketClosed?.(socket.id));
    this.#sockets.delete(socket.id);
  }

  override webSocketError(webSocket: WebSocket): Promise<void> {
    return this.webSocketClose(webSocket);
  }

  #socketOver(webSocket: WebSocket): PlatformSocket {
    const attachment: Attachment = webSocket.deserializeAttachment();
    this.#name = attachment.object;
    if (!this.#sockets.has(attachment.id)) this.#sockets.set(attachment.id, new PlatformSocket(webSocket, attachment));
    return this.#sockets.get(attachment.id)!;
  }

  #storeName(): void {
    if (this.ctx.storage.kv.get(nameKey) === undefined) this.ctx.storage.kv.put(nameKey, this.#name);
  }
}

export function objectFor(roleClass: RoleClass): new (ctx: DurableObjectState, namespaces: Namespaces) => RoleObject {
  return class extends RoleObject {
    constructor(ctx: DurableObjectState, namespaces: Namespaces) {
      super(ctx, namespaces, roleClass);
    }
  };
}

export class Cell extends objectFor(roles.cell) {}
export class Rendezvous extends objectFor(roles.rendezvous) {}
export class Operator extends objectFor(roles.operator) {}
export class Matcher extends objectFor(roles.matcher) {}
export class Gateway extends objectFor(roles.gateway) {}
export class RegionObject extends objectFor(roles.region) {}
export class Directory extends objectFor(roles.directory) {}
export class Catalog extends objectFor(roles.catalog) {}
export class Watchdog extends objectFor(roles.watchdog) {}
