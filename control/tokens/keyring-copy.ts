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
 * The keyring and the status pages, as one Worker isolate or gateway last read them: all that is needed to judge any
 * token, in a few bytes for each. No promise is shared, since requests may not.
 */
export class KeyringCopy {
  /** It shows every change that was made before this time. */
  readAt = Number.NEGATIVE_INFINITY;
  /** These two go by the catalog's keys. */
  readonly #held = new Map<string, { value: Keyring | StatusPage; tag: string | undefined }>();
  readonly #readAt = new Map<string, number>();
  #askedAt = Number.NEGATIVE_INFINITY;
  #failedAt = Number.NEGATIVE_INFINITY;

  get keyring(): Keyring | null {
    return (this.#held.get(keyringKey)?.value as Keyring | undefined) ?? null;
  }

  /**
   * One request in `rereadMs` waits for the catalog. If that does not answer, the copy serves until it is
   * `keyringStaleMsMax` old. Null if no key has been made.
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

  /** Throws unless the token is in force. Its signature must be good, since it can cause a call. */
  async check(caller: Caller, credential: Credential): Promise<void> {
    if (hasExpired(credential.expiresAt, caller.now())) throw expiredToken();
    await this.current(caller);
    if (this.#predates(credential) && !(await this.read(caller))) throw failureOf(unreachable);
    if (this.#predates(credential) || this.isRevoked(credential)) throw revokedToken();
  }

  /** As far as the copy knows. */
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

  /**
   * One attempt, which fetches only what has changed: all of that, or what is needed to judge some tokens. False if
   * the catalog did not answer.
   */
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

  /** Takes a value that was learnt of some other way, unless the copy's is newer. */
  adopt(key: string, value: Keyring | StatusPage, tag?: string): void {
    if (value.version >= (this.#held.get(key)?.value.version ?? 0)) this.#held.set(key, { value, tag });
  }

  /** Whether the token is unsharded, and newer than the copy's keyring. */
  #predates(credential: Credential): boolean {
    return "keyringVersion" in credential && (this.keyring?.version ?? 0) < credential.keyringVersion;
  }
}

const decidingKey = (credential: Credential) => ("shard" in credential ? statusKeyOf(credential.shard) : keyringKey);
