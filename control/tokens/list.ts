import { catalogPage, catalogValues } from "../../cluster/registers/client.ts";
import type { KeyPage } from "../../core/protocol/messages/register.ts";
import {
  hasExpired,
  type Keyring,
  keyringKey,
  keyringLists,
  recordPrefix,
  type TokenRecord,
  unshardedRecordPrefix,
} from "../../core/protocol/metadata/tokens.ts";
import { tokensName } from "../../core/protocol/names.ts";
import type { Caller } from "../../runtime/port.ts";
import { sortable } from "../../runtime/storage/keys.ts";
import { dropRecords, tokenRegister } from "./registers.ts";

/** Until it is this old, an unsharded record that the keyring does not list may belong to an issue in progress. */
const issuingMsMax = 600_000;
/** Dead records that one request clears. Each takes a few of its subrequests. */
const clearedMax = 64;
/** A page ends early once it has passed over this many expired or revoked tokens. */
const skippedMax = 20_000;

/** A sharded token's id, or `u` and an unsharded token's time and id. Unsharded tokens are older, and come first. */
export const tokenCursorPattern = /^(u[0-9a-f]{13})?[0-9a-f]{24}$/;
const cursorOf = ({ id, createdAt, shard }: TokenRecord) => (shard === undefined ? `u${sortable(createdAt)}${id}` : id);

/** Lists the tokens in force, oldest first. It also deletes some records of tokens that are not. */
export async function listTokens(
  caller: Caller,
  { limit, after = "u" }: { limit: number; after?: string | undefined },
): Promise<{ tokens: TokenRecord[]; next: string | null }> {
  const fromUnsharded = after.startsWith("u");
  const { tokens, dead } = fromUnsharded ? await unshardedTokens(caller, after) : { tokens: [], dead: [] };
  let next: string | null = recordPrefix + (fromUnsharded ? "" : after);
  // One more than the limit shows whether there is a next page.
  for (let skipped = 0; next !== null && tokens.length <= limit && skipped < skippedMax; ) {
    const wanted: KeyPage = { after: next, limit: limit + 1 - tokens.length + skipped };
    const page = await catalogPage<TokenRecord>(caller, tokensName, wanted);
    const deadBefore = dead.length;
    for (const record of page.values) (hasExpired(record.expiresAt, caller.now()) ? dead : tokens).push(record);
    skipped += page.vacant + dead.length - deadBefore;
    next = page.next;
  }
  await dropRecords(caller, dead.slice(0, clearedMax));
  if (tokens.length > limit) return { tokens: tokens.slice(0, limit), next: cursorOf(tokens[limit - 1]!) };
  return { tokens, next: next?.slice(recordPrefix.length) ?? null };
}

/** Unsharded ids are in no order, so all their records are read. There are at most 5,000. */
async function unshardedTokens(caller: Caller, after: string): Promise<Record<"tokens" | "dead", TokenRecord[]>> {
  const range = { after: unshardedRecordPrefix, before: recordPrefix };
  const records = (await catalogValues<TokenRecord>(caller, tokensName, range)).filter(
    ({ shard }) => shard === undefined,
  );
  const keyring = records.length > 0 ? await tokenRegister<Keyring>(caller, keyringKey).read() : null;
  const now = caller.now();
  const inForce = ({ id, expiresAt }: TokenRecord) => keyringLists(keyring, id) && !hasExpired(expiresAt, now);
  return {
    tokens: records
      .filter((record) => inForce(record) && cursorOf(record) > after)
      .sort((left, right) => left.createdAt - right.createdAt || (left.id < right.id ? -1 : 1)),
    dead: records.filter((record) => !inForce(record) && now - record.createdAt > issuingMsMax),
  };
}
