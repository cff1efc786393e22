import { type Change, valuesOf } from "../../../core/alerts/group.ts";
import { getOrCreate } from "../../../core/lists.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { done, type Reply } from "../../../core/protocol/messages/reply.ts";
import type { AlertStatus } from "../../../core/protocol/schemas/replies.ts";
import { formatTime } from "../../../core/protocol/time.ts";
import type { Row } from "../../../core/sql/plan/plan.ts";
import { under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";

const mutesKey = "mutes";
/** By its key, the last change of a muted group whose state differs from the one that people were last told. */
const withheldPrefix = "withheld/";
const newcomersKey = "newcomers";

interface Mute {
  /** Some or all of a group's columns. With none, it mutes the whole alert. */
  group: Row;
  until: number;
}

/** An alert's mutes, and the changes that they hold back. */
export class Mutes {
  readonly #records: Records;
  #mutes: Mute[] = [];
  /** The mutes' `valuesOf`, for each set of columns that any of them names. */
  #index: { columns: string[]; values: Set<string> }[] = [];

  constructor(records: Records) {
    this.#records = records;
    this.#adopt(records.get<Mute[]>(mutesKey) ?? []);
  }

  get status(): AlertStatus["muted"] {
    return this.#mutes.map(({ group, until }) => ({
      group: columnsOf(group).length > 0 ? group : null,
      until: formatTime(until),
    }));
  }

  get coversAll(): boolean {
    return this.#index.some(({ columns }) => columns.length === 0);
  }

  /** When `expire` must next be called. */
  get endsAt(): number {
    return Math.min(...this.#mutes.map(({ until }) => until));
  }

  /** The ids of the PagerDuty receivers that were added during a mute, and so lack the incidents of muted groups. */
  get newcomers(): string[] {
    return this.#records.get<string[]>(newcomersKey) ?? [];
  }

  /** They are kept only for as long as there is a mute. */
  set newcomers(ids: string[]) {
    if (this.#mutes.length > 0) this.#records.put(newcomersKey, ids);
  }

  /** Replaces any mute of the same group. One that ends now unmutes it. */
  set(mute: Mute): Reply {
    const spell = ({ group }: Mute) => JSON.stringify([columnsOf(group), valuesOf(group, columnsOf(group))]);
    const others = this.#mutes.filter((other) => spell(other) !== spell(mute));
    if (others.length >= limits.alertMutesMax)
      return { ok: false, code: "full", message: `An alert has at most ${limits.alertMutesMax} mutes at once.` };
    this.#store([...others, mute]);
    return done;
  }

  /** Makes the mutes of groups end now, and leaves one of the whole alert. */
  endGroups(now: number): void {
    this.#store(this.#mutes.map((mute) => (columnsOf(mute.group).length > 0 ? { ...mute, until: now } : mute)));
  }

  /** Whether the change is muted. If so, it is kept for as long as it is news. */
  withholds(change: Change): boolean {
    if (!this.covers(change.group)) return false;
    if (change.past || change.repeat) return true;
    const key = withheldPrefix + change.key;
    // A group's changes alternate, so a second one brings it back to the state that people know.
    if (this.#records.get(key)) this.#records.delete(key);
    else this.#records.add(key, change);
    return true;
  }

  /** Ends the mutes whose time is up, and returns the changes that must now be told. */
  expire(now: number): Change[] {
    if (this.endsAt > now) return [];
    this.#store(this.#mutes.filter(({ until }) => until > now));
    const withheld = this.#records.keys(under(withheldPrefix)).map((key) => this.#records.get<Change>(key)!);
    const released = withheld.filter(({ group }) => !this.covers(group));
    for (const { key } of released) this.#records.delete(withheldPrefix + key);
    return released.sort((left, right) => left.time - right.time);
  }

  /** Returns the resolves that it holds back for these groups, which must now be told in spite of any mute. */
  releaseResolves(keys: string[]): Change[] {
    if (this.#mutes.length === 0) return [];
    const withheld = keys.flatMap((key) => this.#records.get<Change>(withheldPrefix + key) ?? []);
    const released = withheld.filter(({ state }) => state === "resolved");
    for (const { key } of released) this.#records.delete(withheldPrefix + key);
    return released;
  }

  covers(group: Row): boolean {
    return this.#index.some(({ columns, values }) => values.has(valuesOf(group, columns)));
  }

  #store(mutes: Mute[]): void {
    this.#records.put(mutesKey, mutes);
    if (mutes.length === 0) this.#records.delete(newcomersKey);
    this.#adopt(mutes);
  }

  #adopt(mutes: Mute[]): void {
    const index = new Map<string, { columns: string[]; values: Set<string> }>();
    for (const { group } of mutes) {
      const columns = columnsOf(group);
      getOrCreate(index, JSON.stringify(columns), () => ({ columns, values: new Set() })).values.add(
        valuesOf(group, columns),
      );
    }
    this.#mutes = mutes;
    this.#index = [...index.values()];
  }
}

const columnsOf = (group: Row) => Object.keys(group).sort();
