import { Bridgenet, BridgenetError, type RequestOptions } from "../../client/node.ts";
import { commandErrorOf } from "../errors.ts";
import type { Endpoint } from "./connection.ts";

/** The client of one command, which `signal` ends. */
export class Api extends Bridgenet {
  readonly endpoint: Endpoint;

  constructor(endpoint: Endpoint, signal: AbortSignal) {
    super({ url: endpoint.url, token: endpoint.token, signal });
    this.endpoint = endpoint;
  }

  /** Fails in a command's words, for a caller that tells of the failure itself and goes on. */
  override request<Reply = unknown>(method: string, path: string, options?: RequestOptions): Promise<Reply> {
    return super.request<Reply>(method, path, options).catch((error) => {
      throw error instanceof BridgenetError ? commandErrorOf(error) : error;
    });
  }
}

/** Undefined if there is no such thing, or none that this token may see. */
export function ifThere<Reply>(call: Promise<Reply>): Promise<Reply | undefined> {
  return call.catch((error) => {
    if (error instanceof BridgenetError && (error.status === 403 || error.status === 404)) return undefined;
    throw error;
  });
}

/** A long list in pieces that each make a table, so that it is never held whole. */
export async function* inPieces<Item>(items: AsyncIterable<Item>, size = 1000): AsyncGenerator<Item[]> {
  const piece: Item[] = [];
  for await (const item of items) if (piece.push(item) === size) yield piece.splice(0);
  if (piece.length > 0) yield piece;
}
