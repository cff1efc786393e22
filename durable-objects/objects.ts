import { objectFor } from "../runtime/cloudflare/role-object.ts";
import { roles } from "./roles.ts";

// The classes that wrangler.toml binds. Stored data belongs to a class by its name, so none may be renamed.
export class Cell extends objectFor(roles.cell) {}
export class Rendezvous extends objectFor(roles.rendezvous) {}
export class Operator extends objectFor(roles.operator) {}
export class Scanner extends objectFor(roles.scanner) {}
export class Matcher extends objectFor(roles.matcher) {}
export class Gateway extends objectFor(roles.gateway) {}
export class RegionObject extends objectFor(roles.region) {}
export class Directory extends objectFor(roles.directory) {}
export class Catalog extends objectFor(roles.catalog) {}
export class Watchdog extends objectFor(roles.watchdog) {}
