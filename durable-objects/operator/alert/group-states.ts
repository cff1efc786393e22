import { digest } from "../../../core/protocol/hash.ts";
import { limits, sizes } from "../../../core/protocol/limits.ts";
import type { AlertChange } from "../../../core/protocol/metadata/alerts.ts";
import type { AlertStatus } from "../../../core/protocol/schemas/replies.ts";
import type { Row } from "../../../core/sql/plan/plan.ts";
import { under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";

const prefixes = { pending: "pending/", firing: "firing/" } as const;
type Phase = keyof typeof prefixes;

interface StoredGroup {
  group: Row;
  since: number;
}

export interface Transition extends Pick<AlertChange, "state" | "group" | "row"> {
  key: string;
  since: number;
  time: number;
}

/** Ignores the order of the group's columns, which new SQL may change. */
export function groupKeyOf(group: Row): string {
  return digest(JSON.stringify(Object.entries(group).sort(([left], [right]) => (left < right ? -1 : 1))));
}

/** The pending and firing groups of an alert. A row is written only when a group changes state. */
export class GroupStates {
  readonly #records: Records;
  readonly #notify: (transition: Transition) => void;
  readonly #phases = new Map<string, Phase>();

  constructor(records: Records, notify: (transition: Transition) => void) {
    this.#records = records;
    this.#notify = notify;
    for (const phase of ["pending", "firing"] as const) {
      for (const key of records.keys(under(prefixes[phase])))
        this.#phases.set(key.slice(prefixes[phase].length), phase);
    }
  }

  get keys(): string[] {
    return [...this.#phases.keys()];
  }

  get status(): Pick<AlertStatus, "firing" | "firingCount" | "pendingCount" | "overflow"> {
    const keys = this.keys.filter((key) => this.isFiring(key));
    const listed = new Map<string, Row>();
    let characters = 0;
    for (const key of keys) {
      const { group } = this.#read(key)!;
      const text = JSON.stringify(group);
      characters += text.length;
      if (characters > sizes.messageBytes) break;
      listed.set(text, group);
    }
    const { size } = this.#phases;
    return {
      firing: [...listed.keys()].sort().map((text) => listed.get(text)!),
      firingCount: keys.length,
      pendingCount: size - keys.length,
      overflow: size >= limits.alertGroupsMax,
    };
  }

  isFiring(key: string): boolean {
    return this.#phases.get(key) === "firing";
  }

  /** Since when the condition has held, if it does. */
  sinceOf(key: string): number | undefined {
    return this.#read(key)?.since;
  }

  /**
   * Notes that the condition holds at `time`. It has held since `since`, unless the group has been pending for longer.
   * If the group is left pending, returns when it may fire.
   */
  raise(
    group: Row,
    row: Row,
    { since, time, forMs }: { since: number; time: number; forMs: number },
  ): number | undefined {
    const key = groupKeyOf(group);
    if (this.isFiring(key)) return undefined;
    const pending = this.#read(key);
    if (!pending && this.#phases.size >= limits.alertGroupsMax) return undefined;
    // A pending group that began later than `since` did so on a clock that has since been set back.
    const stored = pending && pending.since <= since ? pending : { group, since };
    if (time - stored.since >= forMs) {
      this.#store(key, "firing", stored);
      this.#notify({ key, state: "firing", group, row, since: stored.since, time });
      return undefined;
    }
    if (stored !== pending) this.#store(key, "pending", stored);
    return stored.since + forMs;
  }

  /** Notes that the condition does not hold, which resolves the group if it was firing. */
  clear(key: string, row: Row | null, time: number): void {
    const firing = this.isFiring(key) ? this.#read(key) : undefined;
    this.#remove(key);
    if (firing) this.#notify({ key, state: "resolved", group: firing.group, row, since: firing.since, time });
  }

  #read(key: string): StoredGroup | undefined {
    const phase = this.#phases.get(key);
    return phase && this.#records.get<StoredGroup>(prefixes[phase] + key);
  }

  #store(key: string, phase: Phase, stored: StoredGroup): void {
    this.#remove(key);
    this.#phases.set(key, phase);
    this.#records.add(prefixes[phase] + key, stored);
  }

  #remove(key: string): void {
    const phase = this.#phases.get(key);
    if (phase) this.#records.delete(prefixes[phase] + key);
    this.#phases.delete(key);
  }
}
