import { hostIn } from "../../core/protocol/names.ts";
import type { Namespaces } from "../../runtime/cloudflare/network.ts";
import { RoleObject } from "../../runtime/cloudflare/role-object.ts";
import * as real from "../index.ts";
import { withLatencyFrom } from "./namespaces.ts";
import { closeAsRegionDown } from "./sockets.ts";

type ObjectClass = new (ctx: DurableObjectState, namespaces: Namespaces) => RoleObject;

/** The same object, whose calls start from the host in its name. */
function hosted(Real: ObjectClass): ObjectClass {
  return class extends Real {
    constructor(ctx: DurableObjectState, namespaces: Namespaces) {
      const caller = () => ({ region: hostIn(RoleObject.nameOf(this)!)!, hosted: true });
      super(ctx, withLatencyFrom(namespaces, caller));
    }
  };
}

// Storage and object ids follow from the names of the classes, so these must be those of wrangler.toml.
export class Cell extends hosted(real.Cell) {}
export class Rendezvous extends hosted(real.Rendezvous) {}
export class Operator extends hosted(real.Operator) {}
export class Matcher extends hosted(real.Matcher) {}
export class RegionObject extends hosted(real.RegionObject) {}
export class Directory extends hosted(real.Directory) {}
export class Catalog extends hosted(real.Catalog) {}
export class Watchdog extends hosted(real.Watchdog) {}

export class Gateway extends hosted(real.Gateway) {
  closeSockets(): void {
    for (const socket of this.ctx.getWebSockets()) closeAsRegionDown(socket);
  }
}
