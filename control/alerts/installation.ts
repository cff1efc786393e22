import { callOperator, walkOperators } from "../../cluster/operators/client.ts";
import { alertRegister } from "../../cluster/registers/client.ts";
import type { AlertEntry } from "../../core/protocol/metadata/alerts.ts";
import type { Caller } from "../../runtime/port.ts";

export async function discardAlert(caller: Caller, { name, incarnation, operator }: AlertEntry): Promise<void> {
  const register = alertRegister(caller, name);
  await register.update((held) =>
    held?.incarnation === incarnation && !held.deleted ? { ...held, deleted: true } : held,
  );
  await callOperator(caller, operator, "erase", {});
  await register.update((held) => (held?.incarnation === incarnation ? null : held));
}

export async function installAlert(caller: Caller, entry: AlertEntry): Promise<void> {
  const { kind, name, version, rule, notify, webhook, secret, operator } = entry;
  await callOperator(caller, operator, "configure", { kind, name, version, rule, notify, webhook, secret });
  await walkOperators(caller, [operator], "connect");
  // A concurrent deletion may have found no operator to erase.
  const held = await alertRegister(caller, name).read();
  if (held?.incarnation !== entry.incarnation || held.deleted) await discardAlert(caller, entry);
}
