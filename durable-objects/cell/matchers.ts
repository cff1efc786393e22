import type { Match } from "../../core/protocol/delivery.ts";
import type { Partition } from "../../core/protocol/directory.ts";
import { hostIn, matcherName } from "../../core/protocol/names.ts";
import { roundTripMs } from "../../core/protocol/regions.ts";
import { fetchDirectory } from "../kit/directory-copy.ts";
import { slackMs } from "../kit/multicast.ts";
import { type DirectoryHolder, prompt } from "../kit/tree-editor.ts";
import type { Port } from "../port.ts";

/** How long a matcher that has failed comes last. */
const distrustMs = 30_000;

/** A leaf's way to a partition: its nearest matchers in no fixed order, and the others if those fail. */
export class Matchers {
  readonly #port: Port;
  readonly #owner: DirectoryHolder;
  readonly #failedAt = new Map<number, number>();

  constructor(port: Port, owner: DirectoryHolder) {
    this.#port = port;
    this.#owner = owner;
  }

  /** The gateways that were missed; undefined if the readings may not have been matched at all. */
  async ask(partition: Partition, match: Match): Promise<string[] | undefined> {
    const port = this.#port;
    const { incarnation } = this.#owner.directory;
    for (const [id, time] of this.#failedAt) if (time < port.now() - distrustMs) this.#failedAt.delete(id);
    const [matcher] = partition
      .map((candidate) => ({
        ...candidate,
        failedAt: this.#failedAt.get(candidate.id) ?? 0,
        distance: roundTripMs(hostIn(port.name)!, candidate.host) + port.random(),
      }))
      .sort((left, right) => left.failedAt - right.failedAt || left.distance - right.distance);

    const name = matcherName(incarnation, matcher!);
    const reply = await port.call("matcher", name, "match", match, match.budgetMs + 2 * slackMs);
    if (reply.ok) return reply.missed;
    this.#failedAt.set(matcher!.id, port.now());
    // It has been replaced or, if it is out of reach, may have been.
    const fetched = await fetchDirectory(prompt(port), incarnation);
    if (fetched.ok) this.#owner.adopt(fetched.directory);
    return undefined;
  }
}
