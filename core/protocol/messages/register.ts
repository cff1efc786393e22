import type { Edit } from "../../tree/edits.ts";
import type { Reply } from "./reply.ts";

/** A writer makes up a new tag for each value, and so can recognise its own write after a lost reply. */
export interface TaggedValue {
  tag: string;
  /** Null in a tombstone, whose tag stops a delayed duplicate of the register's first swap from filling it again. */
  value: unknown;
}

/** Orders the rounds of one key. No two rounds have the same, and 0 stands for none. */
export type Ballot = number;

/** What a copy has accepted for a key, without the value. */
export interface CopyState {
  accepted: Ballot;
  /** The copy has accepted nothing, or only a tombstone that it is free to forget. */
  blank: boolean;
}

export interface Swap {
  key: string;
  /** The tag that must be held. Null if nothing must be held, not even a tombstone. */
  expected: string | null;
  next: TaggedValue;
  /** By the writer's clock. A swap is refused if a tombstone could have been written and forgotten since then. */
  madeAt: number;
}

/** If the value held has the tag `known`, the reply leaves the value out. */
export interface KeyRead {
  key: string;
  known?: string | undefined;
}

/** The first `limit` keys strictly between `after` and `before`. */
export interface KeyPage {
  after: string;
  before?: string | undefined;
  limit: number;
}

/** The calls that each of a register's three copies answers. Any copy can serve a client. */
export interface RegisterProtocol {
  /** `others` answers `also`, in order. The keys are not read as one snapshot. The previous release ignores `also`. */
  read(request: KeyRead & { also?: KeyRead[] }): Reply<{ held: TaggedValue | null; others?: (TaggedValue | null)[] }>;
  /** Compare-and-swap on the tag. Returns `next` without its value if it succeeded, and otherwise what is held. */
  swap(request: Swap): Reply<{ held: TaggedValue | null }>;

  /** Returns what this copy has accepted. This call and those below come from other copies. */
  peek(request: { key: string; also?: string[] }): Reply<CopyState & { others?: CopyState[] }>;
  /** Paxos phase 1, granted if `promised` is the ballot. `later` is the copy's proposal, if newer than `accepted`. */
  prepare(request: { key: string; ballot: Ballot; accepted: Ballot }): Reply<{ promised: Ballot; later?: Proposal }>;
  /** Paxos phase 2, granted if `promised` is the ballot. */
  accept(request: { key: string } & Proposal): Reply<{ promised: Ballot }>;
  /** All three copies have accepted `ballot`, which holds no value, so the key may be forgotten after a while. */
  release(request: { key: string; ballot: Ballot }): Reply;
}

export interface Proposal {
  ballot: Ballot;
  held: TaggedValue | null;
}

export interface DirectoryProtocol extends RegisterProtocol {
  /** Applies an edit inside the Paxos round, so that it cannot lose a race. Returns the directory just after it. */
  edit(request: { edit: Edit }): Reply<{ held: TaggedValue | null }>;
}

/** The previous release sends only `after`, and ignores the rest. */
export type ListRequest = Pick<KeyPage, "after"> & Partial<KeyPage>;

export interface CatalogProtocol extends RegisterProtocol {
  /**
   * Each value is as `read` would give it, but the page is not one snapshot. `vacant` counts the page's keys that have
   * no value, so a page may be empty without being the last.
   */
  list(request: ListRequest): Reply<{ values: unknown[]; vacant?: number; next: string | null }>;
  /** From another copy: `peek` for a page of keys. `standings` is this copy's state of each key. */
  survey(request: ListRequest): Reply<{ standings: [key: string, standing: CopyState][] }>;
}
