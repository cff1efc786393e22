import { Failure, failureOf, succeeds } from "../../cluster/errors.ts";
import { limits } from "../../core/protocol/limits.ts";
import { unreachable } from "../../core/protocol/messages/reply.ts";
import {
  type Credential,
  type Grant,
  type Keyring,
  keyringKey,
  keyringLists,
  recordPrefix,
  type Shard,
  type StatusPage,
  shardKey,
  statusKeyOf,
  type TokenRecord,
  tokenFormat,
} from "../../core/protocol/metadata/tokens.ts";
import { capacities, hasRoom, statusOf, withRevoked, withToken } from "../../core/tokens/shards.ts";
import { randomId, retrying } from "../../runtime/calls.ts";
import type { Caller } from "../../runtime/port.ts";
import type { KeyringCopy } from "./keyring-copy.ts";
import { dropRecords, recordKey, tokenRegister } from "./registers.ts";

/*
 * A token's record is written before it enters its shard, and deleted after its revocation has been published. So
 * every token that works is listed, and a revocation that was interrupted can be repeated.
 */

/** A new token goes to one of this many shards with room, at random, so that concurrent requests seldom collide. */
const openShardsMax = 8;
const shardsTriedMax = 2 * openShardsMax;
const idPattern = /^[0-9a-f]{24}$/;

export interface TokenRequest extends Grant {
  name?: string | undefined;
  lifetimeMs?: number | undefined;
}

/** `newKey` is called only if the deployment has no key yet. It must be secure, which `caller.random` is not. */
export async function ensureKeyring(caller: Caller, copy: KeyringCopy, newKey: () => string): Promise<Keyring> {
  if (!(await copy.current(caller))) {
    const first: Keyring = { format: tokenFormat, version: 1, key: newKey(), inForce: {} };
    copy.adopt(keyringKey, (await tokenRegister<Keyring>(caller, keyringKey).update((held) => held ?? first))!);
  }
  return copy.keyring!;
}

/** Puts a token in force. The caller signs the credential. `copy` must already hold the keyring. */
export async function issueToken(
  caller: Caller,
  copy: KeyringCopy,
  { name, lifetimeMs, ...grant }: TokenRequest,
): Promise<{ credential: Credential; record: TokenRecord }> {
  for (let tried = 0; tried < shardsTriedMax; tried++) {
    const { shard, capacity } = await chooseShard(caller, copy, tried === 0);
    const createdAt = caller.now();
    const id = Math.floor(createdAt).toString(16).padStart(11, "0") + randomId(caller).slice(11);
    const expiresAt = lifetimeMs === undefined ? null : createdAt + lifetimeMs;
    const record: TokenRecord = { format: tokenFormat, id, name, ...grant, createdAt, expiresAt, shard };
    await tokenRegister(caller, recordKey(record)).update((held) => held ?? record);

    let cleared: string[] = [];
    const after = (await tokenRegister<Shard>(caller, shardKey(shard)).update((held) => {
      const added = held?.tokens[id] ? undefined : withToken(held, record, capacity);
      cleared = added?.cleared ?? cleared;
      return added?.shard ?? held;
    }))!;
    const serial = after.tokens[id]?.[0];
    const dropped = [...cleared, id].filter((other) => !after.tokens[other]).map((other) => ({ id: other, shard }));
    await dropRecords(caller, dropped);
    // This only keeps later tokens away from a full shard, so it may fail.
    if (Object.keys(after.tokens).length >= capacity) await succeeds(() => publishStatus(caller, copy, shard, after));
    if (serial !== undefined) return { credential: { id, ...grant, expiresAt, shard, serial }, record };
  }
  throw failureOf(unreachable);
}

/** `copy` learns of the revocation at once, and all other copies when they next read. */
export async function revokeToken(caller: Caller, copy: KeyringCopy, id: string): Promise<void> {
  if (!idPattern.test(id)) throw noSuchToken();
  const register = tokenRegister<Required<TokenRecord>>(caller, recordPrefix + id);
  const record = await register.read();
  if (!record) return revokeUnsharded(caller, copy, id);
  const after = await tokenRegister<Shard>(caller, shardKey(record.shard)).update((held) => withRevoked(held, id));
  await publishStatus(caller, copy, record.shard, after!);
  await register.update(() => null);
}

async function revokeUnsharded(caller: Caller, copy: KeyringCopy, id: string): Promise<void> {
  let found = false;
  const keyring = await tokenRegister<Keyring>(caller, keyringKey).update((held) => {
    if (!keyringLists(held, id)) return held;
    found = true;
    const { [id]: _, ...inForce } = held!.inForce;
    return { ...held!, version: held!.version + 1, inForce };
  });
  if (!found) throw noSuchToken();
  copy.adopt(keyringKey, keyring!);
  await dropRecords(caller, [{ id }]);
}

/** The message leaves out the id, which may be a whole token given by mistake. */
const noSuchToken = () => new Failure(404, "token_not_found", "No token has that id. GET /v1/tokens lists them.");

/** Picks a shard that seems to have room. The copy is refreshed before concluding that none has. */
async function chooseShard(
  caller: Caller,
  copy: KeyringCopy,
  trustCopy: boolean,
): Promise<{ shard: number; capacity: number }> {
  if (!trustCopy) {
    const read = await retrying(caller, async () => ((await copy.read(caller)) ? { ok: true } : unreachable));
    if (!read.ok) throw failureOf(unreachable);
  }
  const now = caller.now();
  const open = capacities(copy.keyring!, now)
    .map((capacity, shard) => ({ shard, capacity }))
    .filter(({ shard, capacity }) => hasRoom(copy.statusOf(shard), capacity, now));
  if (open.length > 0) return open[Math.floor(caller.random() * Math.min(open.length, openShardsMax))]!;
  if (trustCopy) return chooseShard(caller, copy, false);
  throw new Failure(409, "too_many", `There are already ${limits.tokensMax} tokens. Revoke one first.`);
}

async function publishStatus(caller: Caller, copy: KeyringCopy, index: number, shard: Shard): Promise<void> {
  const [key, status] = [statusKeyOf(index), statusOf(shard)];
  const page = await tokenRegister<StatusPage>(caller, key).update((held) => {
    if ((held?.shards[index]?.version ?? 0) >= status.version) return held;
    return { format: tokenFormat, version: (held?.version ?? 0) + 1, shards: { ...held?.shards, [index]: status } };
  });
  copy.adopt(key, page!);
}
