import { Failure, failureOf } from "../../cluster/errors.ts";
import { readTogether } from "../../cluster/registers/requests.ts";
import { limits } from "../../core/protocol/limits.ts";
import { unreachable } from "../../core/protocol/messages/reply.ts";
import {
  type Credential,
  hasExpired,
  type Keyring,
  keyringKey,
  keyringLists,
  type ShardStatus,
  type StatusPage,
  statusKeyOf,
  statusKeys,
} from "../../core/protocol/metadata/tokens.ts";
import { tokensName } from "../../core/protocol/names.ts";
import { hasEnded } from "../../core/tokens/shards.ts";
import type { Caller } from "../../runtime/port.ts";

/** A copy is read again at this age, which leaves time to do so within `revocationMs`. */
export const keyringRereadMs = limits.revocationMs - 6000;
export const keyringRetryMs = 5000;
const readDeadlineMs = 4000;

export const expiredToken = () => new Failure(401, "unauthorized", "That token has expired. Ask for a new one.");
export const revokedToken = () => new Failure(401, "unauthorized", "That token has been revoked.");

/**
 * A Worker isolate's or a gateway's copy of the keyring and status pages: enough to check any token, in a few bytes per
 * token. Concurrent reads are not merged, because Workers do not let requests share a promise.
 */
export class KeyringCopy {
  /** The copy reflects every change that was made before this time. */
  readAt = Number.NEGATIVE_INFINITY;
  /** Both maps are by catalog key. */
  readonly #held = new Map<string, { value: Keyring | StatusPage; tag: string | undefined }>();
  readonly #readAt = new Map<string, number>();
  #askedAt = Number.NEGATIVE_INFINITY;
  #failedAt = Number.NEGATIVE_INFINITY;

  get keyring(): Keyring | null {
    return (this.#held.get(keyringKey)?.value as Keyring | undefined) ?? null;
  }

  /**
   * The keyring, or null if none has been made. One request per `keyringRereadMs` waits for the catalog. If the catalog
   * does not answer, the copy is used until it is `keyringStaleMsMax` old.
   */
  async current(caller: Caller): Promise<Keyring | null> {
    const now = caller.now();
    const ageMs = now - this.readAt;
    const usable = ageMs < limits.keyringStaleMsMax;
    const mayLag = ageMs < keyringRereadMs + keyringRetryMs || (usable && now - this.#failedAt < 2 * keyringRetryMs);
    if (ageMs < keyringRereadMs || (mayLag && now - this.#askedAt < keyringRetryMs)) return this.keyring;
    if (!(await this.read(caller)) && !usable) throw failureOf(unreachable);
    return this.keyring;
  }

  /** Throws unless the token is in force. Verify its signature first, since this can cause a call. */
  async check(caller: Caller, credential: Credential): Promise<void> {
    if (hasExpired(credential.expiresAt, caller.now())) throw expiredToken();
    await this.current(caller);
    if (this.#predates(credential) && !(await this.read(caller))) throw failureOf(unreachable);
    if (this.#predates(credential) || this.isRevoked(credential)) throw revokedToken();
  }

  isRevoked(credential: Credential): boolean {
    if ("shard" in credential) return hasEnded(this.statusOf(credential.shard), credential.serial);
    return !this.#predates(credential) && !keyringLists(this.keyring, credential.id);
  }

  /** `isRevoked` would know of a revocation that was made before this time. */
  checkedAt(credential: Credential): number {
    if (this.#predates(credential)) return Number.NEGATIVE_INFINITY;
    return this.#readAt.get(decidingKey(credential)) ?? Number.NEGATIVE_INFINITY;
  }

  statusOf(shard: number): ShardStatus | undefined {
    return (this.#held.get(statusKeyOf(shard))?.value as StatusPage | undefined)?.shards[shard];
  }

  /** One attempt to fetch what has changed, or `only` what those tokens need. False if the catalog did not answer. */
  async read(caller: Caller, only?: Credential[]): Promise<boolean> {
    const askedAt = caller.now();
    this.#askedAt = askedAt;
    const keys = [...new Set([keyringKey, ...(only?.map(decidingKey) ?? statusKeys)])];
    const reads = keys.map((key) => ({ key, known: this.#held.get(key)?.tag }));
    const answers = await readTogether(caller, "catalog", tokensName, reads, readDeadlineMs);
    if (!answers) {
      this.#askedAt = this.#failedAt = caller.now();
      return false;
    }
    for (const [index, key] of keys.entries()) {
      const held = answers[index];
      if (held?.value) this.adopt(key, held.value as Keyring | StatusPage, held.tag);
      this.#readAt.set(key, Math.max(this.#readAt.get(key) ?? askedAt, askedAt));
    }
    if (!only) this.readAt = Math.max(this.readAt, askedAt);
    return true;
  }

  /** Stores a value that the caller has read or written itself, unless the copy's is newer. */
  adopt(key: string, value: Keyring | StatusPage, tag?: string): void {
    if (value.version >= (this.#held.get(key)?.value.version ?? 0)) this.#held.set(key, { value, tag });
  }

  /** Whether the token is unsharded, and newer than the copy's keyring. */
  #predates(credential: Credential): boolean {
    return "keyringVersion" in credential && (this.keyring?.version ?? 0) < credential.keyringVersion;
  }
}

const decidingKey = (credential: Credential) => ("shard" in credential ? statusKeyOf(credential.shard) : keyringKey);
