import { partitionOf } from "../../core/matching/partitions.ts";
import type { Match, Registration } from "../../core/protocol/delivery.ts";
import type { Directory } from "../../core/protocol/directory.ts";
import { done, gone, type Handlers, type Refusal } from "../../core/protocol/messages.ts";
import { idOf } from "../../core/protocol/names.ts";
import { Member } from "../kit/member.ts";
import { Post } from "./post.ts";

/** Matches the readings of one partition against the filters that overlap it, and starts them on their way. */
export class Matcher extends Member<Post> implements Handlers<"matcher"> {
  protected belongs({ matching }: Directory): boolean {
    return partitionOf(matching.space, idOf(this.port.name)) !== undefined;
  }

  protected build(directory: Directory): Post {
    return new Post(this.port, this.records, directory);
  }

  match(request: Match) {
    return this.#inOffice((post) => post.match(request));
  }

  register(registration: Registration) {
    return this.#inOffice((post) => post.register(registration));
  }

  warm() {
    return this.#inOffice((post) => post.roll.collect().then(() => done));
  }

  status() {
    return this.#inOffice((post) => ({ ...done, ...post.balance.status }));
  }

  #inOffice<Answer>(work: (post: Post) => Answer): Promise<Awaited<Answer> | Refusal> {
    return this.at(0, (post) => (post.replaced ? gone : work(post)));
  }
}
