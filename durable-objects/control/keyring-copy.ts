import { limits } from "../../core/protocol/limits.ts";
import { unreachable } from "../../core/protocol/messages.ts";
import { tokensName } from "../../core/protocol/names.ts";
import { hasExpired, type Keyring, lists, type Pass } from "../../core/protocol/tokens.ts";
import { Failure, failureOf } from "../kit/failure.ts";
import { askRegister } from "../kit/register/client.ts";
import type { Caller } from "../port.ts";
import { keyringKey } from "./tokens.ts";

/** A copy is read again at this age, which leaves time to do so within `revocationMs`. */
export const rereadMs = limits.revocationMs - 6000;
export const retryMs = 5000;
const readDeadlineMs = 4000;

export const expiredToken = () => new Failure(401, "unauthorized", "That token has expired. Ask for a new one.");
export const revokedToken = () => new Failure(401, "unauthorized", "That token has been revoked.");

/** The keyring as one Worker isolate or gateway last read it. No promise is shared, since requests may not. */
export class KeyringCopy {
  keyring: Keyring | null = null;
  /** It shows every change that was made before this time. */
  readAt = Number.NEGATIVE_INFINITY;
  #tag: string | undefined;
  #askedAt = Number.NEGATIVE_INFINITY;
  #failedAt = Number.NEGATIVE_INFINITY;

  /**
   * One request in `rereadMs` waits for the catalog. If that does not answer, the copy serves until it is
   * `keyringStaleMsMax` old. Null if no key has been made.
   */
  async current(caller: Caller): Promise<Keyring | null> {
    const now = caller.now();
    const ageMs = now - this.readAt;
    const usable = ageMs < limits.keyringStaleMsMax;
    const mayLag = ageMs < rereadMs + retryMs || (usable && now - this.#failedAt < 2 * retryMs);
    if (ageMs < rereadMs || (mayLag && now - this.#askedAt < retryMs)) return this.keyring;
    if (!(await this.read(caller)) && !usable) throw failureOf(unreachable);
    return this.keyring;
  }

  /** Throws unless the token is in force. Its signature must be good, since it can cause a call. */
  async check(caller: Caller, { id, expiresAt, keyringVersion }: Pass): Promise<void> {
    if (hasExpired(expiresAt, caller.now())) throw expiredToken();
    const known = ((await this.current(caller))?.version ?? 0) >= keyringVersion;
    if (!known && !(await this.read(caller))) throw failureOf(unreachable);
    if (!lists(this.keyring, id)) throw revokedToken();
  }

  /** One attempt. False if the catalog did not answer. */
  async read(caller: Caller): Promise<boolean> {
    const [askedAt, known] = [caller.now(), this.#tag];
    this.#askedAt = askedAt;
    const reply = await askRegister(caller, "catalog", tokensName, "read", { key: keyringKey, known }, readDeadlineMs);
    if (!reply.ok) {
      this.#askedAt = this.#failedAt = caller.now();
      return false;
    }
    if (reply.held?.value) this.adopt(reply.held.value as Keyring, reply.held.tag);
    this.readAt = Math.max(this.readAt, askedAt);
    return true;
  }

  /** Takes a keyring that was learnt of some other way, unless the copy is newer. */
  adopt(keyring: Keyring, tag?: string): void {
    if (keyring.version < (this.keyring?.version ?? 0)) return;
    this.keyring = keyring;
    this.#tag = tag;
  }
}
