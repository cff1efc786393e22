import type { Envelope } from "../../core/protocol/messages/messages.ts";
import { hostIn } from "../../core/protocol/names.ts";
import type { RoleObject } from "../../runtime/cloudflare/role-object.ts";
import { type Endpoint, travel } from "./links.ts";
import { closeAsRegionDown, recordSocketAt } from "./sockets.ts";

/** A Durable Object stub whose calls cross a simulated link, which takes time and may be cut. */
export class DistantStub {
  readonly #stub: Pick<RoleObject, "receive" | "fetch">;
  readonly #name: string;
  readonly #caller: Endpoint;
  readonly #callee: Endpoint;

  constructor(stub: DurableObjectStub, name: string, caller: Endpoint) {
    this.#stub = stub as unknown as RoleObject;
    this.#name = name;
    this.#caller = caller;
    this.#callee = { region: hostIn(name) ?? caller.region, hosted: true };
  }

  async receive(envelope: Envelope, name: string): Promise<unknown> {
    // A real stub copies its arguments at once, so the caller is free to change them while they travel.
    const sent = structuredClone(envelope);
    if (!(await travel(this.#caller, this.#callee))) return neverSettles();
    const reply = this.#stub.receive(sent, name);
    await Promise.allSettled([reply]);
    return (await travel(this.#callee, this.#caller)) ? reply : neverSettles();
  }

  /** An upgrade has no deadline of its own, so one that is lost fails instead of hanging. */
  async fetch(url: string, init?: RequestInit): Promise<Response> {
    const request = new Request(url, init);
    if (!(await travel(this.#caller, this.#callee))) throw this.#cutOff();
    const response = await this.#stub.fetch(request);
    if (await travel(this.#callee, this.#caller)) {
      if (response.webSocket) recordSocketAt(this.#name);
      return response;
    }
    if (response.webSocket) {
      response.webSocket.accept();
      closeAsRegionDown(response.webSocket);
    }
    throw this.#cutOff();
  }

  #cutOff(): Error {
    return new Error(`${this.#name} cannot be reached from ${this.#caller.region}.`);
  }
}

/**
 * What a lost call returns. The caller's deadline is a pending timer, so workerd does not take the request for hung;
 * and nothing holds this promise, so it is collected with whatever waits on it. A shared one would keep them all.
 */
function neverSettles(): Promise<never> {
  return new Promise(() => {});
}
