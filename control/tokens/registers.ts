import { succeeds } from "../../cluster/errors.ts";
import { RegisterClient } from "../../cluster/registers/client.ts";
import { recordPrefix, type TokenRecord, unshardedRecordPrefix } from "../../core/protocol/metadata/tokens.ts";
import { tokensName } from "../../core/protocol/names.ts";
import { fanOut } from "../../runtime/calls.ts";
import type { Caller } from "../../runtime/port.ts";

export function tokenRegister<Value>(caller: Caller, key: string): RegisterClient<Value> {
  return new RegisterClient(caller, "catalog", tokensName, key);
}

export function recordKey({ id, shard }: Pick<TokenRecord, "id" | "shard">): string {
  return (shard === undefined ? unshardedRecordPrefix : recordPrefix) + id;
}

/** Deletes the records of tokens that are not in force. It ignores failure, since a leftover record grants nothing. */
export async function dropRecords(caller: Caller, records: Pick<TokenRecord, "id" | "shard">[]): Promise<void> {
  await succeeds(() => fanOut(records, (record) => tokenRegister(caller, recordKey(record)).update(() => null)));
}
