import type { Edit } from "../tree/edits.ts";
import type { Reply } from "./messages.ts";

/** A writer makes up a new tag for each value, and so can recognise its own write after a lost reply. */
export interface Tagged {
  tag: string;
  /** Null in a tombstone. Its tag keeps a late copy of the swap that first filled the register from doing so again. */
  value: unknown;
}

/** Orders the rounds of one key. No two rounds have the same, and 0 stands for none. */
export type Ballot = number;

/** What a copy has accepted for a key, without the value. */
export interface CopyStanding {
  accepted: Ballot;
  /** It has accepted nothing, or a tombstone that it is free to forget. */
  blank: boolean;
}

export interface Swap {
  key: string;
  /** Null stands for nothing held, not even a tombstone. */
  expected: string | null;
  next: Tagged;
  /** By the writer's clock. A swap that may have outlived a tombstone is not made. */
  madeAt: number;
}

/** What each of a register's three copies answers. Any of them serves a client. */
export interface RegisterProtocol {
  /** If what is held has the tag `known`, its value is left out. */
  read(request: { key: string; known?: string | undefined }): Reply<{ held: Tagged | null }>;
  /** Replaces what is held only if its tag is `expected`. Answers `next` without its value, or what is held instead. */
  swap(request: Swap): Reply<{ held: Tagged | null }>;

  /** From another copy, as are the rest. */
  peek(request: { key: string }): Reply<CopyStanding>;
  /** Granted if `promised` is the ballot. `later` is what the copy has accepted, if that came after `accepted`. */
  prepare(request: { key: string; ballot: Ballot; accepted: Ballot }): Reply<{ promised: Ballot; later?: Proposal }>;
  /** Granted if `promised` is the ballot. */
  accept(request: { key: string } & Proposal): Reply<{ promised: Ballot }>;
  /** All three copies have accepted `ballot`, which holds no value. */
  release(request: { key: string; ballot: Ballot }): Reply;
}

export interface Proposal {
  ballot: Ballot;
  held: Tagged | null;
}

export interface DirectoryProtocol extends RegisterProtocol {
  /** Answers what is held just after the edit. */
  edit(request: { edit: Edit }): Reply<{ held: Tagged | null }>;
}

export interface CatalogProtocol extends RegisterProtocol {
  /** Each value is as `read` would give it; together they are no snapshot. A page may be empty and not the last. */
  list(request: { after: string }): Reply<{ values: unknown[]; next: string | null }>;
  /** From another copy: `peek` for the first keys after `after`. */
  survey(request: { after: string }): Reply<{ standings: [key: string, standing: CopyStanding][] }>;
}
