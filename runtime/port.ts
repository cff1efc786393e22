import type { Geography } from "../core/cost-space/network-map.ts";
import type { LogEvent } from "../core/protocol/log.ts";
import type { MethodOf, ReplyOf, RequestOf, RoleName } from "../core/protocol/messages/messages.ts";
import type { Refusal, Reply } from "../core/protocol/messages/reply.ts";
import type { Region } from "../core/protocol/regions.ts";
import type { Tunables } from "../core/protocol/tunables.ts";

/** The platform as seen by code that runs outside an object, such as ingestion and the control routes. */
export interface Caller {
  readonly geography: Geography;
  readonly tunables: Tunables;
  /** Shared by all the callers of one object, or of one Worker isolate. Their caches are keyed by it. */
  readonly identity: object;
  /** Unix ms. It stands still between awaits, and no two objects' clocks need agree. */
  now(): number;
  /** In [0, 1). */
  random(): number;
  sleep(durationMs: number): Promise<void>;
  /** Rate-limited by the binding. */
  log(event: LogEvent): void;
  /** Never rejects, and settles by the deadline. Other events run meanwhile, so check your state again afterwards. */
  call<Role extends RoleName, Method extends MethodOf<Role>>(
    role: Role,
    name: string,
    method: Method,
    request: RequestOf<Role, Method>,
    deadlineMs?: number,
  ): Promise<ReplyOf<Role, Method> | Refusal>;
}

export const callDeadlineMs = 10_000;
/** Enough for a round trip across the world and a slow write. */
export const promptDeadlineMs = 1500;

/**
 * The platform as seen by a role. Cloudflare and the simulator each implement it. A role can lose its memory at any
 * await, and always does when it throws. It is then constructed again over the same store.
 */
export interface Port extends Caller {
  readonly name: string;
  readonly store: Store;
  readonly bucket: Bucket;
  /** The same for all objects that share a thread and its 128 MB. What they must share out is keyed by it. */
  readonly isolate: object;
  /**
   * Has `alarm()` run at `timeMs`, unless it is due sooner anyway. It may run a minute late, or twice, or
   * with nothing due. A lost alarm is restored by running it, so `alarm()` must set every deadline again from the store.
   */
  wakeBy(timeMs: number): void;
  socket(id: string): Socket | undefined;
  socketCount(): number;
  /** Calls a webhook. It follows no redirect, never rejects, and settles by the deadline. */
  post(request: WebhookRequest): Promise<WebhookOutcome>;
  /** Lets work go on after the event that started it has been answered. */
  background(work: Promise<unknown>): void;
  /** Deletes the store and the alarm, and ends this instance: its other awaits never resume. */
  erase(): Promise<void>;
  /** Like `erase`, and ends the caller too. Calls under way are answered `gone`. */
  expire(): Promise<never>;
}

/**
 * The deployment's files, which are strongly consistent. No method rejects, and each settles within 20 s. One that is
 * refused may still have run, or may yet.
 */
export interface Bucket {
  /** Write each key once: a retry needs a new one. */
  put(key: string, bytes: Uint8Array): Promise<Reply>;
  /** `bytes` is null if there is no such file, and short if the range goes past its end. */
  get(key: string, range?: { offset: number; length: number }): Promise<Reply<{ bytes: Uint8Array | null }>>;
  /** At most 1,000 keys. */
  delete(keys: string[]): Promise<Reply>;
  /** Up to 1,000 keys in order, from the first after `after`. */
  list(prefix: string, after?: string): Promise<Reply<{ keys: string[]; more: boolean }>>;
}

export interface WebhookRequest {
  url: string;
  headers: Record<string, string>;
  body: string;
  deadlineMs: number;
}

/** `retryAfterMs` is from the answer's `Retry-After`. */
export type WebhookOutcome = { status: number; retryAfterMs?: number | undefined } | { error: string };

/**
 * Ordered by key; keys are ASCII. Writes with no await between them commit together, and nothing that the object
 * sends afterwards leaves before they are durable.
 */
export interface Store {
  /** What the whole object stores, as the platform counts it against its 10 GB. */
  readonly bytes: number;
  get(key: string): Uint8Array | undefined;
  /** At most 2 MB. The store keeps a copy. */
  put(key: string, value: Uint8Array): void;
  keys(range: KeyRange, options?: { limit?: number; reverse?: boolean }): string[];
  delete(range: KeyRange): void;
}

/** A value larger than this is billed as two rows, when it is written and again when it goes. */
export const inlineBytesMax = 16 * 1024;

/** `from ≤ key < to`. */
export interface KeyRange {
  from: string;
  to: string;
}

/** A WebSocket. It outlives the object's memory, but not a restart. */
export interface Socket {
  readonly id: string;
  /** Where its client is. */
  readonly region: Region;
  /** Does nothing once the socket is closed. */
  send(text: string): void;
  close(code: number, reason: string): void;
  /** A little state that lasts as long as the socket, even through hibernation, and costs no storage write. */
  meter: SocketState;
}

export interface SocketState {
  sentBytes: number;
  acknowledgedBytes: number;
  /** Whether the client has promised acks. */
  acks: boolean;
  errors: number;
  /** When the socket's issued token was last known to be valid. Unset for the admin token. */
  checkedAt?: number;
}

export const newSocketState: SocketState = { sentBytes: 0, acknowledgedBytes: 0, acks: false, errors: 0 };

/** The events that a role may handle beside its calls. */
export interface Events {
  alarm?(): void | Promise<void>;
  /** The size of the files that the role keeps in the bucket, for usage reports. */
  bucketBytes?(): number;
  /** Whether the role will accept another socket. */
  admits?(resuming: boolean): boolean;
  socketOpened?(socket: Socket, parameters: Record<string, string>): void | Promise<void>;
  socketMessage?(socket: Socket, message: string | ArrayBuffer): void | Promise<void>;
  socketClosed?(socketId: string): void | Promise<void>;
}
