import { WorkerEntrypoint } from "cloudflare:workers";
import type { Envelope } from "../../core/protocol/messages/messages.ts";
import type { Namespaces } from "../../runtime/cloudflare/network.ts";
import { Multicast as RealMulticast } from "../matcher/multicast.ts";
import { withLatencyFrom } from "./namespaces.ts";

/** It runs where its caller is, and so is cut off with it. */
export class Multicast extends WorkerEntrypoint<Namespaces> {
  receive(envelope: Envelope): Promise<unknown> {
    const { from } = envelope.request as { from: string };
    const namespaces = withLatencyFrom(this.env, () => ({ region: from, hosted: true }));
    return new RealMulticast(this.ctx, namespaces).receive(envelope);
  }
}
