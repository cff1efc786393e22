import { append } from "../lists.ts";
import { limits } from "../protocol/limits.ts";
import { foreverMs, never } from "../protocol/time.ts";
import type { GroupState } from "./group.ts";

const summariesKey = "groups";
const pageKey = (index: number) => `groups/${index}`;
const pagesMax = 512;
/** The pages double while they hold more than this on average. */
const usualPage = { groups: 128, bytes: 128 * 1024 } as const;
const fullPage = {
  groups: Math.floor(limits.alertGroupsMax / pagesMax),
  bytes: limits.alertGroupBytesMax / pagesMax,
} as const;

/** `put` returns the bytes that it stored. */
export interface PageStorage {
  get<Value>(key: string): Value | undefined;
  put(key: string, value: unknown): number;
}

/** What is known of a page without reading it. The times are the earliest of its groups', or `foreverMs`. */
export interface PageSummary {
  groups: number;
  bytes: number;
  firing: number;
  pending: number;
  watched: number;
  dueAt: number;
  toldAt: number;
}

/** By the group's key. */
type Page = Record<string, GroupState>;

/** Returns the state to store, null to drop the group, or undefined if nothing has changed. */
type Update<Known> = (state: Known, key: string) => GroupState | null | undefined;

const isActive = ({ firing, pending }: GroupState) => firing !== undefined || pending === true;

/**
 * An alert's groups, spread over pages by their keys. A window changes the state of every group that has a row in it,
 * and this way that costs a few rows of storage. Only one page is in memory at a time.
 */
export class GroupPages {
  readonly #storage: PageStorage;
  readonly #summaries: PageSummary[];

  constructor(storage: PageStorage) {
    this.#storage = storage;
    this.#summaries = storage.get<PageSummary[]>(summariesKey) ?? [summarize({}, 0)];
  }

  /** Whether some new groups are refused, since there is no quiet one to make room for them. */
  get full(): boolean {
    return this.#summaries.some((summary) => this.#isFull(summary));
  }

  total(field: Exclude<keyof PageSummary, "dueAt" | "toldAt">): number {
    return this.#summaries.reduce((sum, summary) => sum + summary[field], 0);
  }

  earliest(field: "dueAt" | "toldAt"): number {
    const time = Math.min(...this.#summaries.map((summary) => summary[field]));
    return time === foreverMs ? never : time;
  }

  /** All the groups in the pages that are `wanted`. */
  *list(wanted: (summary: PageSummary) => boolean): Generator<GroupState> {
    for (const [index, summary] of this.#summaries.entries())
      if (wanted(summary)) yield* Object.values(this.#read(index));
  }

  /** Updates all the groups in the pages that are `wanted`. */
  updateAll(wanted: (summary: PageSummary) => boolean, update: Update<GroupState>): void {
    this.update([], (state, key) => update(state!, key), wanted);
  }

  /** Updates the groups with these keys, known or not, and all the groups in the pages that are `wanted`. */
  update(keys: readonly string[], update: Update<GroupState | undefined>, wanted = (_: PageSummary) => false): void {
    const before = JSON.stringify(this.#summaries);
    this.#makeRoomFor(keys.length);
    const keysByPage = new Map<number, string[]>();
    for (const key of keys) append(keysByPage, indexOf(key, this.#summaries.length), key);
    for (const [index, summary] of this.#summaries.entries()) {
      const whole = summary.groups > 0 && wanted(summary);
      if (!whole && !keysByPage.has(index)) continue;
      const page = this.#read(index);
      let pageChanged = false;
      for (const key of new Set([...(keysByPage.get(index) ?? []), ...(whole ? Object.keys(page) : [])])) {
        const next = page[key] || !this.#isFull(summary) ? update(page[key], key) : undefined;
        if (next) page[key] = next;
        else if (next === null) delete page[key];
        pageChanged ||= next !== undefined;
      }
      if (pageChanged) this.#write(index, page);
    }
    if (JSON.stringify(this.#summaries) !== before) this.#storage.put(summariesKey, this.#summaries);
  }

  #isFull({ firing, pending, bytes }: PageSummary): boolean {
    return this.#summaries.length === pagesMax && (firing + pending >= fullPage.groups || bytes > fullPage.bytes);
  }

  /** Doubles the pages as often as needed. */
  #makeRoomFor(groups: number): void {
    const before = this.#summaries.length;
    const byGroups = Math.max(groups, this.total("groups")) / usualPage.groups;
    const needed = Math.min(pagesMax, Math.max(byGroups, this.total("bytes") / usualPage.bytes));
    let count = before;
    while (count < needed) count *= 2;
    for (let index = 0; index < before && count > before; index++) {
      const entries = Object.entries(this.#read(index));
      for (let part = index; part < count; part += before)
        this.#write(part, Object.fromEntries(entries.filter(([key]) => indexOf(key, count) === part)));
    }
  }

  #read(index: number): Page {
    return this.#storage.get<Page>(pageKey(index)) ?? {};
  }

  /** Once there can be no more pages, one that is too large drops the quiet groups that have been absent longest. */
  #write(index: number, page: Page): void {
    const summary = summarize(page, this.#storage.put(pageKey(index), page));
    this.#summaries[index] = summary;
    const fitting = Math.min(fullPage.groups, (summary.groups * fullPage.bytes) / summary.bytes);
    if (this.#summaries.length < pagesMax || !(summary.groups > fitting)) return;
    const quiet = Object.keys(page).filter((key) => !isActive(page[key]!));
    quiet.sort((left, right) => page[left]!.newest - page[right]!.newest);
    for (const key of quiet.slice(0, Math.ceil(summary.groups - fitting))) delete page[key];
    if (quiet.length > 0) this.#write(index, page);
  }
}

const indexOf = (key: string, pages: number) => Number.parseInt(key.slice(0, 8), 16) % pages;

function summarize(page: Page, bytes: number): PageSummary {
  const summary = { groups: 0, bytes, firing: 0, pending: 0, watched: 0, dueAt: foreverMs, toldAt: foreverMs };
  for (const { firing, pending, watched, dueAt = foreverMs } of Object.values(page)) {
    summary.groups++;
    if (firing) summary.firing++;
    if (pending) summary.pending++;
    if (watched) summary.watched++;
    summary.dueAt = Math.min(summary.dueAt, dueAt);
    summary.toldAt = Math.min(summary.toldAt, firing?.toldAt ?? foreverMs);
  }
  return summary;
}
