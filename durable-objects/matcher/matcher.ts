import { StreamObject } from "../../cluster/directory/stream-object.ts";
import { partitionOf } from "../../core/matching/partition/partitions.ts";
import type { FilterRegistration, MatchRequest } from "../../core/protocol/messages/delivery.ts";
import type { Handlers } from "../../core/protocol/messages/messages.ts";
import { done, gone, type Refusal } from "../../core/protocol/messages/reply.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { idOf } from "../../core/protocol/names.ts";
import { ActiveMatcher } from "./active-matcher.ts";

/** Matches the readings of one partition against subscribers' filters, and multicasts them to the gateways. */
export class Matcher extends StreamObject<ActiveMatcher> implements Handlers<"matcher"> {
  protected belongs({ matching }: Directory): boolean {
    return partitionOf(matching.space, idOf(this.port.name)) !== undefined;
  }

  protected build(directory: Directory): ActiveMatcher {
    return new ActiveMatcher(this.port, this.records, directory);
  }

  match(request: MatchRequest) {
    return this.#whileCurrent((matcher) => matcher.match(request));
  }

  register(registration: FilterRegistration) {
    return this.#whileCurrent((matcher) => matcher.register(registration));
  }

  warm() {
    return this.#whileCurrent((matcher) => matcher.filters.collect().then(() => done));
  }

  status() {
    return this.#whileCurrent((matcher) => ({ ...done, ...matcher.scaler.status }));
  }

  #whileCurrent<Answer>(work: (matcher: ActiveMatcher) => Answer): Promise<Awaited<Answer> | Refusal> {
    return this.atVersion(0, (matcher) => (matcher.replaced ? gone : work(matcher)));
  }
}
