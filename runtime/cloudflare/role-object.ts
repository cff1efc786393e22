import { DurableObject } from "cloudflare:workers";
import type { Envelope } from "../../core/protocol/messages/messages.ts";
import type { Region } from "../../core/protocol/regions.ts";
import { depths } from "../call-depth.ts";
import { newSocketState } from "../port.ts";
import { type Platform, type RoleClass, RoleHost } from "../role-host.ts";
import { bucketOver } from "./bucket.ts";
import { GroupCommit } from "./group-commit.ts";
import { isolate, type Namespaces, networkOver, noteExhaustion, post, type Receiver } from "./network.ts";
import { type Attachment, PlatformSocket } from "./socket.ts";
import { SqlStore } from "./sql-store.ts";

/** The share of a request at which the platform bills a message from a socket. */
const messageRequests = 1 / 20;
const nameKey = "name";

/** A Durable Object that runs one role. */
export class RoleObject extends DurableObject<Namespaces> implements Receiver {
  #host!: RoleHost;
  /**
   * An object that an alarm wakes after a restart is not told its name. So the name is stored whenever an alarm is set,
   * and is attached to each socket. Every call carries it too, for an object that has stored nothing.
   */
  #name: string | undefined;
  /** The depth of the latest call. The platform counts a call that group commit has held as that deep too. */
  #lastDepth: number = depths.fromWorker;
  readonly #sockets = new Map<string, PlatformSocket>();
  readonly #groupCommit = new GroupCommit(() => scheduler.wait(0));

  constructor(ctx: DurableObjectState, namespaces: Namespaces, roleClass: RoleClass) {
    super(ctx, namespaces);
    const store = new SqlStore(ctx.storage);
    this.#name = ctx.id.name ?? ctx.storage.kv.get<string>(nameKey);
    const network = networkOver(namespaces, "object");
    const platform: Platform = {
      ...network,
      bucket: bucketOver(namespaces.BUCKET, network.log),
      isolate,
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
      this.#host = new RoleHost(platform, roleClass, await ctx.storage.getAlarm());
    });
  }

  /** Static, so that a stub cannot call it. The name is known before the object's role runs. */
  static nameOf(object: RoleObject): string | undefined {
    return object.#name;
  }

  receive(envelope: Envelope, name: string): Promise<unknown> {
    this.#name = name;
    this.#lastDepth = envelope.depth ?? depths.fromWorker;
    const receive = () => this.#host.receive({ ...envelope, depth: this.#lastDepth });
    return envelope.method === "ingest" ? this.#groupCommit.run(receive) : receive();
  }

  override alarm(): Promise<void> {
    return this.#host.alarm();
  }

  /** Takes a WebSocket upgrade that the Worker has authorised, or answers 503 if it is full. */
  override async fetch(request: Request): Promise<Response> {
    const parameters = Object.fromEntries(new URL(request.url).searchParams);
    const object = parameters.name!;
    this.#name = object;
    this.#host.countRequests(1);
    const admitted = await this.#host.handle((role) => role.admits?.(parameters.resuming === "true"));
    if (admitted !== true) return new Response(null, { status: 503 });

    const { 0: client, 1: server } = new WebSocketPair();
    const id = crypto.randomUUID();
    this.ctx.acceptWebSocket(server, [id]);
    this.ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair("ping", "pong"));
    const attachment: Attachment = { id, region: parameters.region as Region, meter: newSocketState, object };
    server.serializeAttachment(attachment);
    const socket = this.#socketOver(server);
    this.ctx.waitUntil(this.#host.handle((role) => role.socketOpened?.(socket, parameters)));
    return new Response(null, { status: 101, webSocket: client });
  }

  override async webSocketMessage(webSocket: WebSocket, message: string | ArrayBuffer): Promise<void> {
    const socket = this.#socketOver(webSocket);
    this.#host.countRequests(messageRequests);
    await this.#host.handle((role) => role.socketMessage?.(socket, message));
  }

  override async webSocketClose(webSocket: WebSocket): Promise<void> {
    const socket = this.#socketOver(webSocket);
    socket.close(1000, "");
    await this.#host.handle((role) => role.socketClosed?.(socket.id));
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
