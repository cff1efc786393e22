import type { Namespaces } from "../../runtime/cloudflare/network.ts";
import { DistantStub } from "./distant-stub.ts";
import type { Endpoint } from "./links.ts";
import { recordHint } from "./location-hints.ts";

/** Wraps the bindings so that calls take time. `caller` is a function, since an object may wake without its name. */
export function withLatencyFrom<Bindings extends Namespaces>(bindings: Bindings, caller: () => Endpoint): Bindings {
  const distant = (namespace: DurableObjectNamespace) => ({
    getByName(name: string, options?: DurableObjectNamespaceGetDurableObjectOptions) {
      recordHint(name, options?.locationHint);
      return new DistantStub(namespace.getByName(name, options), name, caller());
    },
  });
  return Object.fromEntries(
    Object.entries(bindings).map(([key, binding]) => [key, isNamespace(binding) ? distant(binding) : binding]),
  ) as unknown as Bindings;
}

/** A service such as ASSETS claims to have every method, since any might be one for RPC. */
function isNamespace(binding: unknown): binding is DurableObjectNamespace {
  return typeof binding === "object" && binding !== null && "getByName" in binding && !("fetch" in binding);
}
