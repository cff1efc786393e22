import { askLeaves } from "../../../cluster/directory/client.ts";
import { refreshDirectory } from "../../../cluster/directory/editor.ts";
import { succeeds } from "../../../cluster/errors.ts";
import { never } from "../../../core/protocol/time.ts";
import { cellOf } from "../../../core/tree/tree.ts";
import type { Port } from "../../../runtime/port.ts";
import type { PumpWork } from "../../../runtime/pump.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { Files } from "./files.ts";
import type { ArchiveHost } from "./host.ts";

const stateKey = "hurried";
const pauseMsMin = 2000;

/**
 * Has the leaves archive the logs that may hold a repeat, which can only be removed from a file. Regions that share
 * buckets raise that suspicion all the time, so the pauses double for as long as nothing is found.
 */
export class RepeatHurry implements PumpWork {
  readonly #port: Port;
  readonly #host: ArchiveHost;
  readonly #files: Files;
  readonly #records: Records;
  #last: { at: number; pauseMs: number };

  constructor(port: Port, records: Records, host: ArchiveHost, files: Files) {
    this.#port = port;
    this.#records = records;
    this.#host = host;
    this.#files = files;
    this.#last = records.get(stateKey) ?? { at: 0, pauseMs: pauseMsMin };
  }

  /** Call when a repeat has been found, since more are likely. */
  reset(): void {
    this.#save({ ...this.#last, pauseMs: pauseMsMin });
  }

  dueAt(): number {
    return this.#behind().length > 0 ? this.#last.at + this.#last.pauseMs : never;
  }

  async send(): Promise<boolean> {
    const [port, { directory }] = [this.#port, this.#host];
    const { at, pauseMs } = this.#last;
    const behind = this.#behind();
    const request = { directory, drain: "archived" } as const;
    await succeeds(() => askLeaves(port, directory, "configure", request, ({ id }) => behind.includes(id)));
    // A leaf may have retired, or been deposed.
    if (this.#behind().length > 0) await refreshDirectory(port, this.#host);
    const isNewSpell = port.now() > at + 4 * pauseMs + 60_000;
    this.#save({ at: port.now(), pauseMs: isNewSpell ? pauseMsMin : Math.min(2 * pauseMs, port.tunables.segmentMs) });
    return true;
  }

  #behind(): number[] {
    const { times, keys } = this.#host.marks.suspected;
    return [...Object.entries(times), ...Object.entries(keys)].flatMap(([id, through]) => {
      const leaf = Number(id);
      const cell = through > this.#files.ranges.indexed(leaf) && cellOf(this.#host.directory.tree, leaf);
      return cell && !cell.deposed ? [leaf] : [];
    });
  }

  #save(last: { at: number; pauseMs: number }): void {
    this.#records.put(stateKey, last);
    this.#last = last;
  }
}
