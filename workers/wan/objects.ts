import { WorkerEntrypoint } from "cloudflare:workers";
import type { Envelope } from "../../core/protocol/messages/messages.ts";
import { hostIn } from "../../core/protocol/names.ts";
import * as real from "../../durable-objects/objects.ts";
import type { Namespaces } from "../../runtime/cloudflare/network.ts";
import { RoleObject } from "../../runtime/cloudflare/role-object.ts";
import { Multicast as RealMulticast } from "../matcher/multicast.ts";
import { withLatencyFrom } from "./namespaces.ts";
import { closeAsRegionDown } from "./sockets.ts";

type ObjectClass = new (ctx: DurableObjectState, namespaces: Namespaces) => RoleObject;

/** Extends an object class so that its calls start from the host in the object's name. */
function hosted(Real: ObjectClass): ObjectClass {
  return class extends Real {
    constructor(ctx: DurableObjectState, namespaces: Namespaces) {
      const caller = () => ({ region: hostIn(RoleObject.nameOf(this)!)!, hosted: true });
      super(ctx, withLatencyFrom(namespaces, caller));
    }
  };
}

// Storage and object ids follow from the exported names, so these must be those of wrangler.toml.
export const { Cell, Rendezvous, Operator, Scanner, Matcher, RegionObject, Directory, Catalog, Watchdog } =
  Object.fromEntries(Object.entries(real).map(([name, Real]) => [name, hosted(Real)]));

export class Gateway extends hosted(real.Gateway) {
  closeSockets(): void {
    for (const socket of this.ctx.getWebSockets()) closeAsRegionDown(socket);
  }
}

/** The multicast Worker runs in its caller's region, and so is cut off with that region. */
export class Multicast extends WorkerEntrypoint<Namespaces> {
  receive(envelope: Envelope): Promise<unknown> {
    const { from } = envelope.request as { from: string };
    const namespaces = withLatencyFrom(this.env, () => ({ region: from, hosted: true }));
    return new RealMulticast(this.ctx, namespaces).receive(envelope);
  }
}
