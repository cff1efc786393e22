import { WorkerEntrypoint } from "cloudflare:workers";
import { receiveMulticast } from "../../cluster/multicast/multicast.ts";
import type { Envelope } from "../../core/protocol/messages/messages.ts";
import { cloudflareCaller, type Namespaces } from "../../runtime/cloudflare/network.ts";

/** The first hop of a multicast. Only this deployment's own objects can call it. */
export class Multicast extends WorkerEntrypoint<Namespaces> {
  receive(envelope: Envelope): Promise<unknown> {
    return receiveMulticast(cloudflareCaller(this.env, envelope.depth), envelope);
  }
}
