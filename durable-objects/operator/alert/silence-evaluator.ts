import { readDirectory } from "../../../cluster/directory/client.ts";
import { succeeds } from "../../../cluster/errors.ts";
import { replicationOf } from "../../../cluster/operators/work.ts";
import { listSources } from "../../../control/streams/sources.ts";
import type { Replication } from "../../../core/protocol/messages/operators.ts";
import type { SilenceRule } from "../../../core/protocol/metadata/alerts.ts";
import type { Directory } from "../../../core/protocol/metadata/directory.ts";
import { tuningOf } from "../../../core/protocol/metadata/settings.ts";
import { formatTime, never, parseDuration } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import { Pump } from "../../../runtime/pump.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { type GroupStates, groupKeyOf } from "./group-states.ts";

const roundKey = "round";
const pageSources = 2000;
/** Rounds are at least a tenth of `silent` apart, clamped to this range. */
const intervalMs = { least: 200, most: 60_000 } as const;
/** A round rests in proportion to its work. A page that takes longer than this has waited for a failover. */
const pageMsMax = 1000;
/** A round that starts later than this is taken to follow an outage. */
const lateMs = 1000;

interface Round {
  dueAt: number;
  /** The last round followed an outage and fired nothing. The next one may fire, however late it is. */
  adjourned: boolean;
  /** From the stream's settings at the time. Absent if an earlier release ran the round. */
  replication?: Replication;
}

/**
 * Finds a stream's silent sources. It lists the sources when the first could have been silent for long enough, and at
 * intervals while any is silent. It reads what leaves keep anyway, so an alert adds nothing to the cost of a reading.
 */
export class SilenceEvaluator {
  readonly pump: Pump;
  readonly #port: Port;
  readonly #records: Records;
  readonly #rule: SilenceRule;
  readonly #groups: GroupStates;
  readonly #silentMs: number;
  #round: Round | undefined;
  #ended = false;

  constructor(port: Port, records: Records, rule: SilenceRule, groups: GroupStates) {
    this.#port = port;
    this.#records = records;
    this.#rule = rule;
    this.#groups = groups;
    this.#silentMs = parseDuration(rule.silent)!;
    this.#round = records.get<Round>(roundKey);
    this.pump = new Pump(port, {
      dueAt: () => (this.#ended ? never : (this.#round?.dueAt ?? 0)),
      send: () => succeeds(() => this.#runRound()),
    });
  }

  /** Undefined before the first round. */
  get replication(): Replication | undefined {
    return this.#round && (this.#round.replication ?? "near");
  }

  end(): void {
    this.#ended = true;
    this.#records.delete(roundKey);
  }

  async #runRound(): Promise<void> {
    const port = this.#port;
    const silentMs = this.#silentMs;
    const startedAt = port.now();
    // Sources could not send while the service was down, so they get some time to come back.
    const overdueMs = this.#round && !this.#round.adjourned ? startedAt - this.#round.dueAt : 0;
    const adjourned = overdueMs > lateMs;
    const directory = await this.#directory();
    const { firstSilentAt, pages } = await this.#checkSources(directory, startedAt, adjourned);
    if (this.#ended) return;
    const now = port.now();
    const workMs = Math.min(now - startedAt, pages * pageMsMax);
    const restMs = Math.max(intervalMs.least, Math.min(intervalMs.most, silentMs / 10), 5 * workMs);
    const wantedAt = this.#groups.keys.length > 0 ? now : firstSilentAt;
    const dueAt = adjourned ? now + Math.min(silentMs, 4 * overdueMs) : Math.max(wantedAt, now + restMs);
    this.#round = { dueAt, adjourned, replication: directory ? replicationOf(tuningOf(directory.settings)) : "none" };
    this.#records.put(roundKey, this.#round);
  }

  /** Fires and resolves sources. `firstSilentAt` is the first time at which another could be silent. */
  async #checkSources(directory: Directory | null, time: number, adjourned: boolean) {
    const groups = this.#groups;
    const newRule = this.#round === undefined;
    const unseen = new Set(groups.keys);
    let [firstSilentAt, pages] = [time + this.#silentMs, 0];
    for (let after: string | null = null, more = directory !== null; more; more = after !== null) {
      const page = await listSources(this.#port, directory!, { after, limit: pageSources, wanted: () => true });
      // A deposed leaf may have had readings from any source until its failover, which may have been just now. So the
      // directory is read again before a source fires.
      const suspect = page.sources.some(
        ({ id: source, lastSeen }) =>
          (lastSeen ?? time) + this.#silentMs <= time && !groups.isFiring(groupKeyOf({ source })),
      );
      const blindUntil = Math.max(deposedAt(directory), deposedAt(suspect ? await this.#directory() : null));
      pages++;
      if (this.#ended) return { firstSilentAt, pages };
      for (const { id: source, lastSeen } of page.sources) {
        if (lastSeen === null) continue;
        const [key, row] = [groupKeyOf({ source }), { source, lastSeen: formatTime(lastSeen) }];
        const tolerated = newRule && lastSeen + this.#silentMs > time;
        if (unseen.delete(key) && (tolerated || lastSeen > groups.sinceOf(key)!)) groups.clear(key, row, time);
        const silentAt = Math.max(lastSeen, blindUntil) + this.#silentMs;
        if (silentAt > time) firstSilentAt = Math.min(firstSilentAt, silentAt);
        else if (!adjourned) groups.raise({ source }, row, { since: lastSeen, time, forMs: 0 });
      }
      after = page.next;
    }
    // Unlisted sources have been forgotten, unless a leaf that was deposed at either end of this round has them.
    const forgotten = unseen.size > 0 && hasNoDeposedLeaf(directory) && hasNoDeposedLeaf(await this.#directory());
    if (forgotten && !this.#ended) for (const key of unseen) groups.clear(key, null, time);
    return { firstSilentAt, pages };
  }

  #directory(): Promise<Directory | null> {
    return readDirectory(this.#port, this.#rule.stream.incarnation);
  }
}

const deposedAt = (directory: Directory | null) =>
  Math.max(0, ...(directory?.tree.cells ?? []).map(({ deposed }) => deposed?.time ?? 0));

const hasNoDeposedLeaf = (directory: Directory | null) => directory?.tree.cells.every(({ deposed }) => !deposed);
