import type { Change } from "../../../core/alerts/group.ts";
import type { FieldsRead, Rule } from "../../../core/protocol/metadata/alerts.ts";
import type { Pump } from "../../../runtime/pump.ts";

/** Takes an evaluator's changes, in the commit that stores the groups' states. */
export type Announce = (changes: Change[]) => void;

/** Applies one kind of rule to an alert's groups. */
export interface Evaluator {
  /** Its calls to other objects. Only an alarm or a Worker's call may run it. */
  readonly pump: Pump;

  readonly reads: FieldsRead[];
  /** Judges what has fallen due, and returns when more will. */
  advance(): number;
  /** For a new rule on the same query or stream. Groups that are firing go on until the new rule resolves them. */
  redefine(rule: Rule): void;
  /** The key column that holds the sources of a stream, if the groups have one. */
  sourceKeyOf(stream: string): string | undefined;
  /** A group that is forgotten now ignores what happened to it up to this time. */
  readonly forgetsThrough: number;
  /** Deletes what it has stored, other than the groups. */
  end(): void;
}
