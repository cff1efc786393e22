import type { DirectoryHolder } from "../../../cluster/directory/editor.ts";
import { refreshDirectory } from "../../../cluster/directory/editor.ts";
import { ignoreFailure } from "../../../cluster/errors.ts";
import { askRendezvous } from "../../../cluster/failure-detection/failover-client.ts";
import { never } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import type { PumpWork } from "../../../runtime/pump.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { ForeignMarks } from "../dedupe/foreign-marks.ts";
import { successorKey } from "./standby.ts";

export interface SucceedingLeaf extends DirectoryHolder {
  /** Tells subscribers to raw readings, if there are any, why they may miss some or get some twice. */
  logGap(reason: string): void;
}

/** Starts a leaf that has taken over. It has none of the old leaf's identities, and fetches marks in their place. */
export class Takeover implements PumpWork {
  readonly #port: Port;
  readonly #leaf: SucceedingLeaf;
  readonly #marks: ForeignMarks;

  /** On a leaf that has just taken over, this starts the wait for them, and logs a gap for subscribers. */
  constructor(port: Port, records: Records, leaf: SucceedingLeaf, marks: ForeignMarks) {
    this.#port = port;
    this.#leaf = leaf;
    this.#marks = marks;
    if (records.get(successorKey) === undefined) return;
    records.delete(successorKey);
    this.#distrustThePast();
    this.#leaf.logGap("A leaf has failed over, and readings that it held will come late, or twice.");
  }

  dueAt(): number {
    return this.#marks.awaited ? 0 : never;
  }

  async send(): Promise<boolean> {
    const { directory } = this.#leaf;
    const request = { directoryVersion: directory.version };
    const reply = await askRendezvous(this.#port, directory, "marks", request).catch(ignoreFailure);
    if (reply) this.#marks.receive(reply.marks, this.#port.now());
    else await refreshDirectory(this.#port, this.#leaf);
    return reply !== undefined;
  }

  #distrustThePast(): void {
    this.#marks.await(this.#port.now());
  }
}
