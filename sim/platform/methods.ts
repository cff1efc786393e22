import type { MethodName, MethodOf, RoleName } from "../../core/protocol/messages/messages.ts";
import { roles } from "../../durable-objects/roles.ts";
import type { Message } from "./message.ts";

/** A method with its role, such as `cell.ingest`. */
export type CallKind = { [Role in RoleName]: `${Role}.${MethodOf<Role>}` }[RoleName];

export const kindOf = ({ role, envelope }: Message) => `${role}.${envelope.method}` as CallKind;

/** Methods that are on no role's class: those common to every object, and the multicast Worker's. */
const otherMethods: MethodName[] = ["ping", "usage", "bequeath", "send"];
/** The operator has these handlers as fields, which its prototype does not show. */
const fieldMethods: MethodOf<"operator">[] = ["record", "feed", "history"];

/**
 * Returns `name`, or throws if nothing handles such a call. Tests are not type-checked, so they name a method through
 * this: a fault aimed at a method that no longer exists would otherwise never strike, and the test would still pass.
 */
export function methodNamed(name: MethodName): MethodName {
  if (fieldMethods.some((method) => method === name)) return name;
  if (otherMethods.includes(name) || Object.values(roles).some((role) => name in role.prototype)) return name;
  throw new Error(`No role has a method "${name}".`);
}
