import type { DirectoryHolder } from "../../../cluster/directory/editor.ts";
import { fetchDirectory } from "../../../cluster/directory/fetch.ts";
import { succeeds } from "../../../cluster/errors.ts";
import { slackMs } from "../../../cluster/multicast/multicast.ts";
import { replaceMatcher } from "../../../control/streams/matchers.ts";
import { append } from "../../../core/lists.ts";
import { distribute } from "../../../core/matching/partition/kd-tree.ts";
import { allRows, batchOf, narrowItem } from "../../../core/multicast/shares.ts";
import type { MatchRequest, ReadingsItem } from "../../../core/protocol/messages/delivery.ts";
import type { MatcherId, Partition } from "../../../core/protocol/metadata/directory.ts";
import { matcherName } from "../../../core/protocol/names.ts";
import { type Port, promptDeadlineMs } from "../../../runtime/port.ts";

/** For this long after it fails, a matcher is the last choice. */
const avoidFailedMs = 30_000;
const attemptsMax = 3;

/** Sends a leaf's readings to the nearest matcher of each partition, and to another if that one fails. */
export class MatcherClient {
  readonly #port: Port;
  readonly #holder: DirectoryHolder;
  readonly #failedAt = new Map<number, number>();

  constructor(port: Port, holder: DirectoryHolder) {
    this.#port = port;
    this.#holder = holder;
  }

  /** Returns the gateways that were not reached, or undefined if some readings may not have been matched at all. */
  async ask(match: MatchRequest): Promise<string[] | undefined> {
    const missed: string[] = [];
    let { items } = match;
    for (let attempt = 1; ; attempt++) {
      const unmatched = await Promise.all(
        [...this.#byPartition(items)].map(async ([partition, share]) => {
          const reply = await this.#call(partition, { ...match, items: share, again: match.again || attempt > 1 });
          missed.push(...(reply ?? []));
          return reply ? [] : share;
        }),
      );
      items = unmatched.flat().sort((left, right) => left.sequence - right.sequence);
      if (items.length === 0) return missed;
      if (attempt === attemptsMax) return undefined;
      // The matchers that failed may have been replaced.
      const fetched = await fetchDirectory(this.#port, this.#holder.directory.incarnation);
      if (fetched.ok) this.#holder.adopt(fetched.directory);
    }
  }

  #byPartition(items: ReadingsItem[]): Map<Partition, ReadingsItem[]> {
    const { space } = this.#holder.directory.matching;
    if (!space || items.length === 0) return new Map();
    if ("part" in space) return new Map([[space.part, items]]);
    const shares = new Map<Partition, ReadingsItem[]>();
    for (const item of items) {
      for (const [partition, rows] of distribute(space, batchOf(item), allRows(item.rows.length))) {
        append(shares, partition, narrowItem(item, rows));
      }
    }
    return shares;
  }

  async #call(partition: Partition, match: MatchRequest): Promise<string[] | undefined> {
    const port = this.#port;
    for (const [id, time] of this.#failedAt) if (time < port.now() - avoidFailedMs) this.#failedAt.delete(id);
    const { placer } = this.#holder;
    const [matcher] = partition
      .map((candidate) => ({
        ...candidate,
        failedAt: this.#failedAt.get(candidate.id) ?? 0,
        distance: placer.space.roundTripMs(placer.host, candidate.host) + port.random(),
      }))
      .sort((left, right) => left.failedAt - right.failedAt || left.distance - right.distance);
    const name = matcherName(this.#holder.directory.incarnation, matcher!);
    const reply = await port.call("matcher", name, "match", match, match.budgetMs + 2 * slackMs);
    if (!reply.ok && reply.code === "unreachable" && !this.#failedAt.has(matcher!.id))
      port.background(this.#suspect(matcher!));
    if (!reply.ok) this.#failedAt.set(matcher!.id, port.now());
    return reply.ok ? reply.missed : undefined;
  }

  /** Probes a matcher, and replaces it if it stays unreachable. All of a matcher's state can be rebuilt. */
  async #suspect({ id, host }: MatcherId): Promise<void> {
    const [port, { directory, placer }] = [this.#port, this.#holder];
    const name = matcherName(directory.incarnation, { id, host });
    for (let probe = 1; probe <= attemptsMax; probe++) {
      const reply = await port.call("matcher", name, "status", {}, probe * promptDeadlineMs);
      if (reply.ok || reply.code !== "unreachable") return;
    }
    await succeeds(async () => {
      const changed = await replaceMatcher(port, placer.space, directory.incarnation, { id, host });
      if (changed) this.#holder.adopt(changed);
    });
    this.#failedAt.delete(id);
  }
}
