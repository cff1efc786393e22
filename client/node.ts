// The entry point of `bridgenet/client` on Node, which has no WebSocket of its own before version 22.
import WebSocket from "ws";
import { Bridgenet as Portable } from "./client.ts";
import { queryStringOf } from "./http/request.ts";
import type { Dial } from "./subscribe/connection.ts";

export * from "./index.ts";

export class Bridgenet extends Portable {
  /** @internal */
  protected override readonly dial: Dial = (url, parameters, token) =>
    new WebSocket(url + queryStringOf(parameters), { headers: { authorization: `Bearer ${token}` } });
}
