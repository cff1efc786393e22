import type { RegisterProtocol, Reply, Tagged } from "../../core/protocol/messages.ts";
import type { Port } from "../port.ts";
import { Records } from "./records.ts";

export const registerPrefix = "register/";

type Swap = Parameters<RegisterProtocol["swap"]>[0];

/** Compare-and-swap registers by key. It only records: what a value means is its writers' business. */
export class Register {
  protected readonly port: Port;
  protected readonly records: Records;

  constructor(port: Port) {
    this.port = port;
    this.records = new Records(port.store);
  }

  read({ key, known }: Parameters<RegisterProtocol["read"]>[0]): { ok: true; held: Tagged | null } {
    const held = this.records.get<Tagged>(registerPrefix + key) ?? null;
    return { ok: true, held: held && held.tag === known ? { tag: known, value: null } : held };
  }

  swap({ key, expected, next }: Swap): Reply<{ held: Tagged | null }> {
    const current = this.read({ key });
    if ((current.held?.tag ?? null) !== expected) return current;
    if (next) this.records.put(registerPrefix + key, next);
    else this.records.delete(registerPrefix + key);
    return { ok: true, held: next };
  }

  alarm(): void {}
}
