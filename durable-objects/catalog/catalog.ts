import { limits, sizes } from "../../core/protocol/limits.ts";
import type { Handlers, ReplyOf, RequestOf } from "../../core/protocol/messages.ts";
import { under } from "../kit/keys.ts";
import { Register, registerPrefix } from "../kit/register.ts";

/** Holds the deployment's names: a register for each stream and query. */
export class Catalog extends Register implements Handlers<"catalog"> {
  override swap(request: RequestOf<"catalog", "swap">): ReplyOf<"catalog", "swap"> {
    const adds = request.next !== null && this.read(request).held === null;
    if (adds && this.records.keys(under(registerPrefix)).length >= limits.namesMax) {
      const message = `There are already ${limits.namesMax} streams and queries. Delete one first.`;
      return { ok: false, code: "full", message };
    }
    return super.swap(request);
  }

  list({ after }: RequestOf<"catalog", "list">): ReplyOf<"catalog", "list"> {
    const values: unknown[] = [];
    let bytes = 0;
    for (const stored of this.records.walk({ ...under(registerPrefix), from: `${registerPrefix}${after}!` })) {
      const key = stored.slice(registerPrefix.length);
      const { value } = this.read({ key }).held!;
      values.push(value);
      bytes += JSON.stringify(value).length;
      if (bytes >= sizes.messageBytes) return { ok: true, values, next: key };
    }
    return { ok: true, values, next: null };
  }
}
