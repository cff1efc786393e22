import { limits } from "../../core/protocol/limits.ts";
import { tokensName } from "../../core/protocol/names.ts";
import {
  type Grant,
  hasExpired,
  type Keyring,
  lists,
  type Pass,
  type TokenRecord,
  tokenFormat,
} from "../../core/protocol/tokens.ts";
import { fanOut, randomId } from "../kit/calls.ts";
import { Failure, succeeds } from "../kit/failure.ts";
import { catalogValues, RegisterClient } from "../kit/registers.ts";
import type { Caller } from "../port.ts";

/*
 * The keyring decides, and a token's record only describes. The record is written before the token enters the keyring,
 * and deleted after it has left, so every token in force is listed.
 */

/** A record that the keyring does not list may be on its way in, until it is this old. */
const issuingMsMax = 600_000;
/** Dead records that one request clears. Each takes a few of its subrequests. */
const clearedMax = 64;

export const keyringKey = "keyring";

const keyringRegister = (caller: Caller) => new RegisterClient<Keyring>(caller, "catalog", tokensName, keyringKey);
const recordRegister = (caller: Caller, id: string) =>
  new RegisterClient<TokenRecord>(caller, "catalog", tokensName, `token-${id}`);

export interface TokenOrder extends Grant {
  name?: string | undefined;
  lifeMs?: number | undefined;
}

/** `key` is used only if the deployment has none yet. It must come from a secure source, which a caller is not. */
export async function ensureKeyring(caller: Caller, key: string): Promise<Keyring> {
  const first: Keyring = { format: tokenFormat, version: 1, key, inForce: {} };
  return (await keyringRegister(caller).update((held) => held ?? first))!;
}

/** Puts a token in force. It is for the caller to sign the pass. The keyring must exist. */
export async function issueToken(
  caller: Caller,
  { name, lifeMs, ...grant }: TokenOrder,
): Promise<{ pass: Pass; record: TokenRecord }> {
  const [id, createdAt] = [randomId(caller), caller.now()];
  const expiresAt = lifeMs === undefined ? null : createdAt + lifeMs;
  const record: TokenRecord = { format: tokenFormat, id, name, ...grant, createdAt, expiresAt };
  await recordRegister(caller, id).update((held) => held ?? record);
  let expired: string[] = [];
  const keyring = await keyringRegister(caller).update((held) => {
    if (lists(held, id)) return held;
    const ids = Object.keys(held!.inForce);
    expired = ids.filter((other) => hasExpired(held!.inForce[other]!, createdAt)).slice(0, clearedMax);
    if (ids.length - expired.length >= limits.tokensMax) return held;
    const next = without(held!, expired);
    return { ...next, inForce: { ...next.inForce, [id]: expiresAt } };
  });
  if (!lists(keyring, id)) {
    await dropRecords(caller, [id]);
    throw new Failure(409, "too_many", `There are already ${limits.tokensMax} tokens. Revoke one first.`);
  }
  await dropRecords(caller, expired);
  return { pass: { id, ...grant, expiresAt, keyringVersion: keyring!.version }, record };
}

/** Those in force, oldest first. What an interrupted change left behind is cleared on the way. */
export async function listTokens(caller: Caller): Promise<TokenRecord[]> {
  const values = await catalogValues<TokenRecord | Keyring>(caller, tokensName);
  const records = values.filter((value) => "id" in value);
  const [keyring, now] = [await keyringRegister(caller).read(), caller.now()];
  const dead = records.filter(({ id, createdAt }) => !lists(keyring, id) && now - createdAt > issuingMsMax);
  await dropRecords(
    caller,
    dead.slice(0, clearedMax).map(({ id }) => id),
  );
  return records
    .filter(({ id, expiresAt }) => lists(keyring, id) && !hasExpired(expiresAt, now))
    .sort((left, right) => left.createdAt - right.createdAt);
}

/** Returns the keyring without the token. */
export async function revokeToken(caller: Caller, id: string): Promise<Keyring> {
  let found = false;
  const keyring = await keyringRegister(caller).update((held) => {
    if (!lists(held, id)) return held;
    found = true;
    return without(held!, [id]);
  });
  // The id is not repeated, since it may be a token given by mistake.
  if (!found) throw new Failure(404, "token_not_found", "No token has that id. GET /v1/tokens lists them.");
  await dropRecords(caller, [id]);
  return keyring!;
}

function without(keyring: Keyring, ids: string[]): Keyring {
  const inForce = { ...keyring.inForce };
  for (const id of ids) delete inForce[id];
  return { ...keyring, version: keyring.version + 1, inForce };
}

async function dropRecords(caller: Caller, ids: string[]): Promise<void> {
  await succeeds(() => fanOut(ids, (id) => recordRegister(caller, id).update(() => null)));
}
