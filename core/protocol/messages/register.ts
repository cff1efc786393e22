import type { Edit } from "../../tree/edits.ts";
import type { Reply } from "./reply.ts";

/** A writer makes up a new tag for each value, and so can recognise its own write after a lost reply. */
export interface TaggedValue {
  tag: string;
  /** Null in a tombstone. Its tag keeps a late copy of the swap that first filled the register from doing so again. */
  value: unknown;
}

/** Orders the rounds of one key. No two rounds have the same, and 0 stands for none. */
export type Ballot = number;

/** What a copy has accepted for a key, without the value. */
export interface CopyState {
  accepted: Ballot;
  /** It has accepted nothing, or a tombstone that it is free to forget. */
  blank: boolean;
}

export interface Swap {
  key: string;
  /** Null stands for nothing held, not even a tombstone. */
  expected: string | null;
  next: TaggedValue;
  /** By the writer's clock. A swap that may have outlived a tombstone is not made. */
  madeAt: number;
}

/** If what is held has the tag `known`, its value is left out. */
export interface KeyRead {
  key: string;
  known?: string | undefined;
}

/** The first `limit` keys between `after` and `before`, both left out. */
export interface KeyPage {
  after: string;
  before?: string | undefined;
  limit: number;
}

/** What each of a register's three copies answers. Any of them serves a client. */
export interface RegisterProtocol {
  /** `others` answers `also`, in order; together they are no snapshot. The previous release ignores `also`. */
  read(request: KeyRead & { also?: KeyRead[] }): Reply<{ held: TaggedValue | null; others?: (TaggedValue | null)[] }>;
  /** Replaces what is held only if its tag is `expected`. Answers `next` without its value, or what is held instead. */
  swap(request: Swap): Reply<{ held: TaggedValue | null }>;

  /** From another copy, as are the rest. */
  peek(request: { key: string; also?: string[] }): Reply<CopyState & { others?: CopyState[] }>;
  /** Granted if `promised` is the ballot. `later` is what the copy has accepted, if that came after `accepted`. */
  prepare(request: { key: string; ballot: Ballot; accepted: Ballot }): Reply<{ promised: Ballot; later?: Proposal }>;
  /** Granted if `promised` is the ballot. */
  accept(request: { key: string } & Proposal): Reply<{ promised: Ballot }>;
  /** All three copies have accepted `ballot`, which holds no value. */
  release(request: { key: string; ballot: Ballot }): Reply;
}

export interface Proposal {
  ballot: Ballot;
  held: TaggedValue | null;
}

export interface DirectoryProtocol extends RegisterProtocol {
  /** Answers what is held just after the edit. */
  edit(request: { edit: Edit }): Reply<{ held: TaggedValue | null }>;
}

/** The previous release sends only `after`, and ignores the rest. */
export type ListRequest = Pick<KeyPage, "after"> & Partial<KeyPage>;

export interface CatalogProtocol extends RegisterProtocol {
  /**
   * Each value is as `read` would give it; together they are no snapshot. `vacant` counts the page's keys that have
   * none, so a page may be empty and not the last.
   */
  list(request: ListRequest): Reply<{ values: unknown[]; vacant?: number; next: string | null }>;
  /** From another copy: `peek` for a page of keys. */
  survey(request: ListRequest): Reply<{ standings: [key: string, standing: CopyState][] }>;
}
