import { sizes } from "../../core/protocol/limits.ts";
import { Verdict } from "../../core/protocol/messages.ts";
import { cellName, idOf } from "../../core/protocol/names.ts";
import { ownerOf } from "../../core/tree/slots.ts";
import { cellOf } from "../../core/tree/tree.ts";
import { fanOut } from "../control/calls.ts";
import { type DirectoryHolder, refresh } from "../kit/tree-editor.ts";
import { type Port, promptDeadlineMs } from "../port.ts";
import { readingsBySlot } from "./census.ts";
import type { Journal } from "./journal.ts";
import type { LogEntry } from "./log.ts";

/** What was resent was accepted about when the leaf was lost, so it is at the start of what it holds. */
const comparedBytesMax = sizes.messageBytes;
const resendMs = 6000;

/**
 * What a deposed leaf does on its return, before it ships what it held. A request whose reply was lost with it has been
 * sent again to its heir, so it strikes out the readings that its heirs have too. Each call is tried once: a reading
 * that is missed here counts twice, in a window that is flagged for that.
 */
export class Homecoming {
  readonly #port: Port;
  readonly #holder: DirectoryHolder;
  readonly #journal: Journal;

  constructor(port: Port, holder: DirectoryHolder, journal: Journal) {
    this.#port = port;
    this.#holder = holder;
    this.#journal = journal;
  }

  /** Routers must have had time to send again, and this leaf must be able to call out. */
  async canBegin(): Promise<boolean> {
    const { deposed } = cellOf(this.#holder.directory.tree, idOf(this.#port.name))!;
    const waitMs = Math.min(resendMs, deposed!.time + resendMs - this.#port.now());
    if (waitMs > 0) await this.#port.sleep(waitMs);
    return refresh(this.#port, this.#holder);
  }

  /** No identity of a reading after `after` may ever have been copied from here, or it would be taken for its own twin. */
  async strikeResent(after: number): Promise<void> {
    const { directory } = this.#holder;
    const entries: LogEntry[] = [];
    let bytes = 0;
    for (const entry of this.#journal.log.after(after)) {
      if (entry.batch && entry.after >= after) entries.push(entry);
      bytes += entry.batch?.bytes.length ?? 0;
      if (bytes >= comparedBytesMax) break;
    }
    const slots = entries.flatMap(({ region, batch }) => [...readingsBySlot(region, batch, []).keys()]);
    const request = { directoryVersion: directory.version, batches: entries.map(({ batch }) => batch!.bytes) };
    const replies = await fanOut(this.#ownersOf(slots), (name) =>
      this.#port.call("cell", name, "recognise", request, 2 * promptDeadlineMs),
    );
    for (const [index, entry] of entries.entries()) {
      const resent = (row: number) => replies.some((reply) => reply.ok && reply.known[index]![row] === 1);
      const verdicts = entry.verdicts.map((verdict, row) =>
        verdict === Verdict.accepted && resent(row) ? Verdict.duplicate : verdict,
      );
      this.#journal.log.rejudge(entry, verdicts);
    }
  }

  /** Its records of sources go to those who now serve them. */
  async bequeathSources(): Promise<void> {
    const { sources } = this.#journal;
    for (let from: string | null = ""; from !== null; ) {
      const { records, through } = sources.page({ from, limit: Number.POSITIVE_INFINITY }, () => true);
      const { version: directoryVersion } = this.#holder.directory;
      from = through === null ? null : `${through}\0`;
      await fanOut(this.#ownersOf(records.map(({ slot }) => slot)), (name) => {
        const theirs = records.filter(({ slot }) => this.#ownerOf(slot) === name);
        return this.#port.call("cell", name, "inherit", { directoryVersion, sources: theirs }, 2 * promptDeadlineMs);
      });
    }
  }

  #ownersOf(slots: number[]): string[] {
    return [...new Set([...new Set(slots)].map((slot) => this.#ownerOf(slot)))];
  }

  #ownerOf(slot: number): string {
    const { tree, incarnation } = this.#holder.directory;
    return cellName(incarnation, cellOf(tree, ownerOf(tree.owners, slot))!);
  }
}
