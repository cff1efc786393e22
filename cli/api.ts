import { Bridgenet, BridgenetError } from "../client/node.ts";
import { type Connection, type Endpoint, endpointOf } from "./endpoint.ts";
import { interruption } from "./interruption.ts";

const itemsPerTable = 1000;

/** The flags that every command which calls a server has. */
export type Options = Connection & { json?: boolean };

/** The client that a command uses. `signal` aborts its requests. */
export class Api extends Bridgenet {
  readonly endpoint: Endpoint;

  constructor(endpoint: Endpoint, signal = interruption) {
    super({ url: endpoint.url, token: endpoint.token, signal });
    this.endpoint = endpoint;
  }
}

export function apiOf(options: Connection): Api {
  return new Api(endpointOf(options));
}

/** Turns 404 and 403 into undefined: the thing does not exist, or this token may not see it. */
export function ifExists<Reply>(call: Promise<Reply>): Promise<Reply | undefined> {
  return call.catch((error) => {
    if (error instanceof BridgenetError && (error.status === 403 || error.status === 404)) return undefined;
    throw error;
  });
}

/** Groups a long list into pages of one table each, so that it is never held whole. */
export async function* inPages<Item>(items: AsyncIterable<Item>): AsyncGenerator<Item[]> {
  const page: Item[] = [];
  for await (const item of items) if (page.push(item) === itemsPerTable) yield page.splice(0);
  if (page.length > 0) yield page;
}
