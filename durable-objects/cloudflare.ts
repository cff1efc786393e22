import { DurableObject } from "cloudflare:workers";
import { type Envelope, type Refusal, type RoleName, unreachable } from "../core/protocol/messages.ts";
import { hostIn } from "../core/protocol/names.ts";
import type { Region } from "../core/protocol/regions.ts";
import { type Caller, newMeter, type Socket } from "./port.ts";
import { roles } from "./roles.ts";
import { callerOver, type Network, type Platform, type RoleClass, Shell } from "./shell.ts";
import { SqlStore } from "./sql-store.ts";

/** The bindings of wrangler.toml. */
export type Namespaces = { [Role in RoleName as Uppercase<Role>]: DurableObjectNamespace };

/** For the stateless Worker. */
export function cloudflareCaller(namespaces: Namespaces): Caller {
  return callerOver(networkOver(namespaces));
}

/** A new stub each time, since one that has thrown may be broken for good. */
export function stubOf(namespaces: Namespaces, role: RoleName, name: string): DurableObjectStub {
  const locationHint = hostIn(name);
  return namespaces[role.toUpperCase() as Uppercase<RoleName>].getByName(name, locationHint && { locationHint });
}

function networkOver(namespaces: Namespaces): Network {
  return {
    now: () => Date.now(),
    random: () => Math.random(),
    sleep: (durationMs) => scheduler.wait(durationMs),
    send: (role, name, envelope, deadlineMs) =>
      new Promise((resolve) => {
        const deadline = setTimeout(() => resolve(unreachable), deadlineMs);
        const stub = stubOf(namespaces, role, name) as unknown as Pick<RoleObject, "receive">;
        stub
          .receive(envelope, name)
          .then(resolve, (error) => resolve(refusalFor(error, name, envelope)))
          .finally(() => clearTimeout(deadline));
      }),
  };
}

function refusalFor(error: unknown, object: string, { method }: Envelope): Refusal {
  console.warn({ event: "call_failed", object, method, error: String(error) });
  if (!(error as { overloaded?: boolean }).overloaded) return unreachable;
  return { ok: false, code: "overloaded", message: "The platform reports that an object is overloaded." };
}

type Attachment = Pick<Socket, "id" | "region" | "meter">;

function socketOver(webSocket: WebSocket): Socket {
  let attachment: Attachment = webSocket.deserializeAttachment();
  return {
    id: attachment.id,
    region: attachment.region,
    send: (text) => {
      if (webSocket.readyState === WebSocket.OPEN) webSocket.send(text);
    },
    close: (code, reason) => {
      if (webSocket.readyState !== WebSocket.CLOSED) webSocket.close(code, reason);
    },
    get meter() {
      return attachment.meter;
    },
    set meter(meter) {
      attachment = { ...attachment, meter };
      webSocket.serializeAttachment(attachment);
    },
  };
}

const nameKey = "name";

/** A Durable Object that runs one role. */
export class RoleObject extends DurableObject<Namespaces> {
  #shell!: Shell;
  /**
   * An object that an alarm wakes after a restart is not told its name. So the name is stored with whatever can wake it,
   * and comes with every call in case it woke blank.
   */
  #name: string | undefined;

  constructor(ctx: DurableObjectState, namespaces: Namespaces, roleClass: RoleClass) {
    super(ctx, namespaces);
    const store = new SqlStore(ctx.storage);
    this.#name = ctx.id.name ?? ctx.storage.kv.get<string>(nameKey);
    const platform: Platform = {
      ...networkOver(namespaces),
      name: () => this.#name!,
      store,
      setAlarm: (timeMs) => {
        this.#storeName();
        void ctx.storage.setAlarm(timeMs);
      },
      socket: (id) => {
        const [webSocket] = ctx.getWebSockets(id);
        return webSocket?.readyState === WebSocket.OPEN ? socketOver(webSocket) : undefined;
      },
      hold: (work) => ctx.waitUntil(work),
      clear: () => store.clear(),
      abort: (error) => {
        console.error({ event: "aborted", object: this.#name, error: error instanceof Error ? error.stack : error });
        ctx.abort(String(error));
      },
    };
    void ctx.blockConcurrencyWhile(async () => {
      this.#shell = new Shell(platform, roleClass, await ctx.storage.getAlarm());
    });
  }

  receive(envelope: Envelope, name: string): Promise<unknown> {
    this.#name = name;
    return this.#shell.receive(envelope);
  }

  override alarm(): Promise<void> {
    return this.#shell.alarm();
  }

  /** Takes a WebSocket upgrade that the Worker has authorised, and given the object's `name` and a `region`. */
  override fetch(request: Request): Response {
    const { 0: client, 1: server } = new WebSocketPair();
    const id = crypto.randomUUID();
    this.ctx.acceptWebSocket(server, [id]);
    this.ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair("ping", "pong"));
    const parameters = Object.fromEntries(new URL(request.url).searchParams);
    const region = parameters.region as Region;
    this.#name = parameters.name;
    this.#storeName();
    server.serializeAttachment({ id, region, meter: newMeter } satisfies Attachment);
    this.ctx.waitUntil(this.#shell.handle((role) => role.socketOpened?.(socketOver(server), parameters)));
    return new Response(null, { status: 101, webSocket: client });
  }

  override async webSocketMessage(webSocket: WebSocket, message: string | ArrayBuffer): Promise<void> {
    await this.#shell.handle((role) => role.socketMessage?.(socketOver(webSocket), message));
  }

  override async webSocketClose(webSocket: WebSocket): Promise<void> {
    const socket = socketOver(webSocket);
    socket.close(1000, "");
    await this.#shell.handle((role) => role.socketClosed?.(socket.id));
  }

  override webSocketError(webSocket: WebSocket): Promise<void> {
    return this.webSocketClose(webSocket);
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
export class Gateway extends objectFor(roles.gateway) {}
export class Directory extends objectFor(roles.directory) {}
export class Catalog extends objectFor(roles.catalog) {}
