import type { ObjectRole } from "../core/protocol/messages/messages.ts";
import type { RoleClass } from "../runtime/role-host.ts";
import { Catalog } from "./catalog/catalog.ts";
import { Cell } from "./cell/cell.ts";
import { DirectoryRegister } from "./directory/directory.ts";
import { Gateway } from "./gateway/gateway.ts";
import { Matcher } from "./matcher/matcher.ts";
import { Operator } from "./operator/operator.ts";
import { Region } from "./region/region.ts";
import { Rendezvous } from "./rendezvous/rendezvous.ts";
import { Scanner } from "./scanner/scanner.ts";
import { Watchdog } from "./watchdog/watchdog.ts";

/** The classes that Cloudflare and the simulator both run. */
export const roles: Record<ObjectRole, RoleClass> = {
  cell: Cell,
  rendezvous: Rendezvous,
  operator: Operator,
  scanner: Scanner,
  matcher: Matcher,
  gateway: Gateway,
  region: Region,
  directory: DirectoryRegister,
  catalog: Catalog,
  watchdog: Watchdog,
};
