import { Api } from "./client/api.ts";
import { type Connection, endpointOf } from "./client/connection.ts";
import { interruption } from "./interruption.ts";

/** The flags that every command which calls a server has. */
export type Options = Connection & { json?: boolean };

export function apiOf(options: Connection): Api {
  return new Api(endpointOf(options), interruption);
}
