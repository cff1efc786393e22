import { limits } from "../protocol/limits.ts";
import { hasExpired, type Keyring, type Shard, type ShardStatus, tokenFormat } from "../protocol/metadata/tokens.ts";

/** Issuing or revoking a token rewrites its shard, which at this size is one row of about 11 kB. */
export const shardTokensMax = 250;
/** How many expired tokens a new token clears from its shard at most. Each has a record to delete. */
const clearedMax = 6;

const emptyShard: Shard = { format: tokenFormat, version: 0, nextSerial: 0, tokens: {}, revokedThrough: "" };

/** How many tokens each shard may hold, so that with the unsharded ones there are at most `tokensMax`. */
export function capacities({ inForce }: Keyring, now: number): number[] {
  const total = limits.tokensMax - Object.values(inForce).filter((expiresAt) => !hasExpired(expiresAt, now)).length;
  const length = Math.ceil(total / shardTokensMax);
  return Array.from({ length }, (_, shard) => Math.min(shardTokensMax, total - shard * shardTokensMax));
}

export function hasRoom(status: ShardStatus | undefined, capacity: number, now: number): boolean {
  return !status || status.size < capacity || hasExpired(status.firstExpiresAt, now);
}

/** The shard with the token, and the ids of the expired ones that it displaced. Undefined if it cannot be added. */
export function withToken(
  held: Shard | null,
  { id, createdAt, expiresAt }: { id: string; createdAt: number; expiresAt: number | null },
  capacity: number,
): { shard: Shard; cleared: string[] } | undefined {
  const shard = held ?? emptyShard;
  const ids = Object.keys(shard.tokens);
  const cleared = ids.filter((other) => hasExpired(shard.tokens[other]![1], createdAt)).slice(0, clearedMax);
  if (id <= shard.revokedThrough || ids.length - cleared.length >= capacity) return undefined;
  const next = without(shard, cleared);
  next.tokens[id] = [next.nextSerial++, expiresAt];
  return { shard: next, cleared };
}

/** Returns the same shard if the token is already absent and can no longer be added. */
export function withRevoked(held: Shard | null, id: string): Shard {
  const shard = held ?? emptyShard;
  if (!shard.tokens[id] && id <= shard.revokedThrough) return shard;
  return { ...without(shard, [id]), revokedThrough: id > shard.revokedThrough ? id : shard.revokedThrough };
}

export function statusOf({ version, nextSerial, tokens }: Shard): ShardStatus {
  const entries = Object.values(tokens);
  const serials = entries.map(([serial]) => serial).sort((left, right) => left - right);
  const runs: number[] = [];
  let [start, end] = [0, 0];
  for (const serial of [...serials, nextSerial]) {
    if (serial > end) {
      runs.push(end - start, serial - end);
      start = serial;
    }
    end = serial + 1;
  }
  const expiries = entries.flatMap(([, expiresAt]) => expiresAt ?? []);
  const firstExpiresAt = expiries.length > 0 ? Math.min(...expiries) : null;
  return { version, runs: runs.join(), size: entries.length, firstExpiresAt };
}

/** Whether the token of that serial number had been revoked, or cleared after it expired. */
export function hasEnded(status: ShardStatus | undefined, serial: number): boolean {
  if (!status?.runs) return false;
  let end = 0;
  for (const [index, length] of status.runs.split(",").entries()) {
    end += Number(length);
    if (serial < end) return index % 2 === 1;
  }
  return false;
}

function without(shard: Shard, ids: string[]): Shard {
  const tokens = { ...shard.tokens };
  for (const id of ids) delete tokens[id];
  return { ...shard, version: shard.version + 1, tokens };
}
