import { directoryKey } from "../../cluster/directory/fetch.ts";
import type { Change } from "../../cluster/registers/paxos/proposer.ts";
import { type HeldReply, RegisterCopy, type RoundRequest } from "../../cluster/registers/paxos/register-copy.ts";
import { CostSpace } from "../../core/cost-space/space.ts";
import type { Handlers, RequestOf } from "../../core/protocol/messages/messages.ts";
import type { TaggedValue } from "../../core/protocol/messages/register.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { applyEdit } from "../../core/tree/edits.ts";
import { labelOf, type TreeEvent } from "../../core/tree/tree.ts";
import { randomId } from "../../runtime/calls.ts";
import type { Port } from "../../runtime/port.ts";

/** Holds one of the three copies of a stream's directory. */
export class DirectoryRegister extends RegisterCopy implements Handlers<"directory"> {
  constructor(port: Port) {
    super(port, "directory");
  }

  edit({ edit }: RequestOf<"directory", "edit">): Promise<HeldReply> {
    const change: Change = (held) => {
      if (!held?.value) return held;
      const value = applyEdit(held.value as Directory, edit, CostSpace.of(this.port.geography.seed));
      return value === held.value ? held : { tag: randomId(this.port), value };
    };
    return this.serve({ method: "edit", request: { edit }, key: directoryKey, change, answer: ({ after }) => after });
  }

  /** Logs each change to the tree. Every change passes through here, on the copy whose round makes it. */
  protected override serve({ change, answer, ...round }: RoundRequest): Promise<HeldReply> {
    // A lost round may still have taken effect, and the retry then changes nothing. So events are kept across rounds.
    const made = new Set<string>();
    const watched: Change = (held) => {
      const next = change(held);
      if (next === held) return next;
      const before = new Set(eventsIn(held).map(keyOf));
      for (const event of eventsIn(next)) if (!before.has(keyOf(event))) made.add(keyOf(event));
      return next;
    };
    const logged: RoundRequest["answer"] = (outcome) => {
      for (const { type, cell, reason } of eventsIn(outcome.after).filter((event) => made.has(keyOf(event))))
        this.port.log({ event: type, stream: (outcome.after!.value as Directory).stream, cell: labelOf(cell), reason });
      return answer(outcome);
    };
    return super.serve({ ...round, change: watched, answer: logged });
  }
}

const eventsIn = (held: TaggedValue | null) => (held?.value as Directory | null | undefined)?.tree?.events ?? [];
const keyOf = ({ time, type, cell }: TreeEvent) => `${time} ${type} ${cell}`;
