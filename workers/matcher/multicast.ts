import { WorkerEntrypoint } from "cloudflare:workers";
import type { Envelope } from "../../core/protocol/messages.ts";
import { cloudflareCaller, type Namespaces } from "../../durable-objects/cloudflare.ts";
import { receiveMulticast } from "../../durable-objects/kit/multicast.ts";

/** The first hop of a multicast. Only this deployment's own objects can call it. */
export class Multicast extends WorkerEntrypoint<Namespaces> {
  receive(envelope: Envelope): Promise<unknown> {
    return receiveMulticast(cloudflareCaller(this.env, envelope.depth), envelope);
  }
}
