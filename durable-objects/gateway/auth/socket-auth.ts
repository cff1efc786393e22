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
/** The least time between reads of the keyring, so that a run of new sockets shares one read. */
const spacingMs = 1000;

/** What the Worker tells a gateway of a socket's token. */
export interface CheckedCredential {
  pass: Credential;
  /** The age of the keyring that it was checked against. */
  ageMs: number;
}

/**
 * Tracks the sockets that were opened with issued tokens. While there are any, the gateway rereads the keyring on its
 * alarm, and closes those whose tokens have expired or been revoked. The time of each socket's last check is kept in
 * its `meter`, which costs no write.
 */
export class SocketAuth {
  readonly #port: Port;
  readonly #records: Records;
  readonly #subscriptions: Subscriptions;
  readonly #keyring = new KeyringCopy();
  /** By token id, since all the visitors of a page share one token. */
  readonly #credentials = new Map<string, Credential>();
  /** Token ids by socket id. */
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

  /** Rechecks the tokens. Called by the alarm. */
  async review(): Promise<void> {
    if (this.#port.now() >= Math.max(this.#rereadAt, this.#notBefore)) await this.#read();
    else this.#sweep();
    this.#wake();
  }

  /** Call before sending anything, since alarms can be late. Returns a promise to await only if a check is overdue. */
  overdue(): Promise<void> | undefined {
    const now = this.#port.now();
    if (now >= this.#expiresAt) this.#sweep();
    if (now < this.#rereadAt - keyringRereadMs + limits.revocationMs || now < this.#notBefore) return undefined;
    if (!this.#failing) return this.#read();
    // While the catalog is unreachable, do not hold data up.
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

  /** Closes the sockets whose tokens are known to be invalid, and forgets those that have closed. */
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

  /** If the token just could not be checked, the client may resume its subscriptions by cursor. */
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
