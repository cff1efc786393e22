import { type Failure, failureOf } from "../../../cluster/errors.ts";
import {
  expiredToken,
  KeyringCopy,
  keyringRereadMs,
  keyringRetryMs,
  revokedToken,
} from "../../../control/tokens/keyring-copy.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { unreachable } from "../../../core/protocol/messages/reply.ts";
import { type Credential, hasExpired } from "../../../core/protocol/metadata/tokens.ts";
import { OneAtATime } from "../../../runtime/one-at-a-time.ts";
import type { Port, Socket } from "../../../runtime/port.ts";
import { under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { sendError } from "../delivery/flow-control.ts";
import type { Subscriptions } from "../subscriptions/subscriptions.ts";

const credentialPrefix = "pass/";
const socketPrefix = "bearer/";
/** Sockets that keep coming, each checked against a nearly stale keyring, share a read. */
const spacingMs = 1000;

/** What the Worker tells a gateway of a socket's token. */
export interface CheckedCredential {
  pass: Credential;
  /** The age of the keyring that it was checked against. */
  ageMs: number;
}

/**
 * The sockets that were opened with issued tokens. While there is any, the gateway reads the keyring on its alarm, and
 * closes those whose tokens are no longer in force. When each was last checked is in its meter, so that costs no write.
 */
export class SocketAuth {
  readonly #port: Port;
  readonly #records: Records;
  readonly #subscriptions: Subscriptions;
  readonly #keyring = new KeyringCopy();
  /** By the token's id, since a page's visitors all have the same. */
  readonly #credentials = new Map<string, Credential>();
  /** Tokens' ids, by those of their sockets. */
  readonly #tokenIds = new Map<string, string>();
  #rereadAt = Number.POSITIVE_INFINITY;
  #expiresAt = Number.POSITIVE_INFINITY;
  #notBefore = Number.NEGATIVE_INFINITY;
  #failing = false;
  readonly #reading = new OneAtATime();

  constructor(port: Port, records: Records, subscriptions: Subscriptions) {
    this.#port = port;
    this.#records = records;
    this.#subscriptions = subscriptions;
    for (const key of records.keys(under(credentialPrefix)))
      this.#credentials.set(key.slice(credentialPrefix.length), records.get(key)!);
    for (const key of records.keys(under(socketPrefix)))
      this.#tokenIds.set(key.slice(socketPrefix.length), records.get(key)!);
    this.#sweep();
  }

  get size(): number {
    return this.#tokenIds.size;
  }

  /** Undefined for the admin token. */
  credentialOf(socket: Socket): Credential | undefined {
    if (socket.meter.checkedAt === undefined) return undefined;
    const credential = this.#credentials.get(this.#tokenIds.get(socket.id) ?? "");
    if (!credential) throw revokedToken();
    return credential;
  }

  /** The id of a socket's issued token; undefined if it has none. */
  tokenOf(socketId: string): string | undefined {
    return this.#tokenIds.get(socketId);
  }

  admit(socket: Socket, { pass: credential, ageMs }: CheckedCredential): void {
    socket.meter = { ...socket.meter, checkedAt: this.#port.now() - ageMs };
    if (!this.#credentials.has(credential.id)) this.#records.add(credentialPrefix + credential.id, credential);
    this.#records.add(socketPrefix + socket.id, credential.id);
    this.#credentials.set(credential.id, credential);
    this.#tokenIds.set(socket.id, credential.id);
    this.#schedule(socket, credential);
    this.#wake();
  }

  forget(socketId: string): void {
    if (this.#tokenIds.delete(socketId)) this.#records.delete(socketPrefix + socketId);
  }

  /** For the alarm. */
  async review(): Promise<void> {
    if (this.#port.now() >= Math.max(this.#rereadAt, this.#notBefore)) await this.#read();
    else this.#sweep();
    this.#wake();
  }

  /**
   * An alarm may be a minute late, so this comes before anything is sent. It gives something to wait for only if the
   * alarm has left a check overdue.
   */
  overdue(): Promise<void> | undefined {
    const now = this.#port.now();
    if (now >= this.#expiresAt) this.#sweep();
    if (now < this.#rereadAt - keyringRereadMs + limits.revocationMs || now < this.#notBefore) return undefined;
    if (!this.#failing) return this.#read();
    // While the catalog is out of reach, data flows.
    this.#port.background(this.#read());
    return undefined;
  }

  #read(): Promise<void> {
    return this.#reading.run(async () => {
      const answered = await this.#keyring.read(this.#port, [...this.#credentials.values()]);
      this.#failing = !answered;
      this.#notBefore = this.#port.now() + (answered ? spacingMs : keyringRetryMs);
      this.#sweep();
      this.#wake();
    });
  }

  /** Judges every socket by what is known, and drops what is kept for those that have closed. */
  #sweep(): void {
    this.#rereadAt = this.#expiresAt = Number.POSITIVE_INFINITY;
    for (const [socketId, tokenId] of this.#tokenIds) {
      const [socket, credential] = [this.#port.socket(socketId), this.#credentials.get(tokenId)!];
      const failure = socket && this.#whyInvalid(socket, credential);
      if (socket && failure) this.#close(socket, failure);
      if (socket && !failure) this.#schedule(socket, credential);
      else this.forget(socketId);
    }
    const inUse = new Set(this.#tokenIds.values());
    for (const tokenId of this.#credentials.keys()) {
      if (inUse.has(tokenId)) continue;
      this.#credentials.delete(tokenId);
      this.#records.delete(credentialPrefix + tokenId);
    }
  }

  #whyInvalid(socket: Socket, credential: Credential): Failure | undefined {
    const now = this.#port.now();
    if (hasExpired(credential.expiresAt, now)) return expiredToken();
    if (this.#keyring.isRevoked(credential)) return revokedToken();
    const checkedAt = this.#keyring.checkedAt(credential);
    if (checkedAt > socket.meter.checkedAt!) socket.meter = { ...socket.meter, checkedAt };
    const stale = this.#failing && now - socket.meter.checkedAt! >= limits.keyringStaleMsMax;
    return stale ? failureOf(unreachable) : undefined;
  }

  /** A client whose token merely could not be checked may come back with its cursors. */
  #close(socket: Socket, { status, code, message }: Failure): void {
    const subscriptions = [...this.#subscriptions.ofSocket(socket.id).values()];
    if (subscriptions.length === 0) sendError(socket, null, code, message);
    for (const subscription of subscriptions) {
      sendError(socket, subscription.id, code, message);
      if (status === 401) this.#subscriptions.end(subscription);
      else this.#subscriptions.suspend(subscription);
    }
    socket.close(status === 401 ? 4001 : 1013, message);
  }

  #schedule(socket: Socket, { expiresAt }: Credential): void {
    this.#rereadAt = Math.min(this.#rereadAt, socket.meter.checkedAt! + keyringRereadMs);
    this.#expiresAt = Math.min(this.#expiresAt, expiresAt ?? Number.POSITIVE_INFINITY);
  }

  #wake(): void {
    this.#port.wakeBy(Math.min(this.#expiresAt, Math.max(this.#rereadAt, this.#notBefore)));
  }
}
