import { CostSpace } from "../../core/cost-space/space.ts";
import type { Directory } from "../../core/protocol/directory.ts";
import type { Handlers, RequestOf } from "../../core/protocol/messages.ts";
import { applyEdit } from "../../core/tree/edits.ts";
import { randomId } from "../control/calls.ts";
import { directoryKey } from "../kit/directory-copy.ts";
import type { Change } from "../kit/register/proposer.ts";
import { type Held, Register } from "../kit/register/register.ts";
import type { Port } from "../port.ts";

/** Holds one of the three copies of a stream's directory. */
export class DirectoryRegister extends Register implements Handlers<"directory"> {
  constructor(port: Port) {
    super(port, "directory");
  }

  edit({ edit }: RequestOf<"directory", "edit">): Promise<Held> {
    const change: Change = (held) => {
      if (!held?.value) return held;
      const value = applyEdit(held.value as Directory, edit, CostSpace.of(this.port.geography.seed));
      return value === held.value ? held : { tag: randomId(this.port), value };
    };
    return this.serve("edit", { edit }, directoryKey, change, ({ after }) => after);
  }
}
