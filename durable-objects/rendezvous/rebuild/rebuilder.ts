import { foldPlan } from "../../../cluster/archive/fold.ts";
import { type DirectoryHolder, refreshDirectory } from "../../../cluster/directory/editor.ts";
import { Failure, ignoreFailure } from "../../../cluster/errors.ts";
import { compareTexts } from "../../../core/aggregates/order.ts";
import { overlapsAny } from "../../../core/archive/spans.ts";
import { limits, sizes } from "../../../core/protocol/limits.ts";
import { never } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import type { PumpWork } from "../../../runtime/pump.ts";
import type { Archive } from "../archive/archive.ts";
import type { WindowEngine } from "../windows/window-engine.ts";
import type { WantedScan } from "./scans.ts";

/** Outside a backfill, a scan is followed by a pause at this rate, so that a trickle of old readings costs little. */
const readingsPerMs = 2500;

interface RebuildHost extends DirectoryHolder {
  readonly engine: WindowEngine;
  readonly archive: Archive;
  pump(): void;
}

/**
 * Restores the panes that windows are waiting for, a slice of time at each step. In one turn a step notes the ledger as
 * its cut and takes a plan of it from the index. Scanners fold that, while the panes set aside what later parcels
 * bring, and the two together then replace the old panes. Nothing of a step is stored until then, so a restart or a
 * takeover just repeats it.
 */
export class Rebuilder implements PumpWork {
  readonly #port: Port;
  readonly #host: RebuildHost;
  #freeAt = 0;
  /** The pane set of the last step. Sets take turns, so that a long backfill holds up no other query. */
  #lastSet = "";
  #waiting: (() => void)[] = [];

  constructor(port: Port, host: RebuildHost) {
    this.#port = port;
    this.#host = host;
  }

  dueAt(): number {
    const scans = this.#host.engine.scans.wanted();
    return scans.length === 0 ? never : Math.max(this.#freeAt, Math.min(...scans.map(({ dueAt }) => dueAt)));
  }

  async send(): Promise<boolean> {
    const [port, host] = [this.#port, this.#host];
    const { engine } = host;
    const scans = engine.scans.wanted().filter(({ dueAt }) => dueAt <= port.now());
    scans.sort((left, right) => compareTexts(left.set.id, right.set.id));
    const scan = scans.find(({ set }) => set.id > this.#lastSet) ?? scans[0]!;
    const { set, backfills, outline } = scan;
    this.#lastSet = set.id;

    const outcome = await this.#scan(scan).catch((error) => ignoreFailure(error) ?? (error as Failure));
    const failed = outcome instanceof Failure;
    if (outline) engine.scans.finishOutline(set, outline, outcome);
    else engine.scans.finish(set, outcome);
    // A leaf that did not answer may have been deposed, or have retired.
    if (failed) await refreshDirectory(port, host);
    else this.#freeAt = backfills ? 0 : port.now() + outcome.scanned.readings / readingsPerMs;
    for (const resolve of this.#waiting.splice(0)) resolve();
    host.pump();
    return !failed;
  }

  /** The cut, the plan and the start of the new layer are all of one moment, so no reading is in both or in neither. */
  async #scan({ set, span, backfills, outline }: WantedScan) {
    const { engine, archive, directory } = this.#host;
    const { panes, ledger, marks } = engine.aggregates;
    const readings = sizes.fanOut * this.#port.tunables.taskReadings;
    const { paneMs: alignMs, calendar } = set.plan.window;
    const order = outline?.order ?? "desc";
    const plan = archive.plan({ cut: ledger.appliedSequences, span, order, readings, alignMs, calendar });
    // A leaf that is away holds up only the times that it has readings of.
    plan.logs = plan.logs.filter(({ leaf, after }) =>
      overlapsAny([marks.spanAfter(leaf, after) ?? []].flat(), plan.span),
    );
    const folding = { sql: set.queries[0]!.sql, groupsMax: set.groupsMax, order };
    if (!outline) panes.beginRebuild(set, plan.span);
    const form = outline && ({ form: "outline", groupsMax: limits.groupsMax } as const);
    return foldPlan(this.#port, directory, plan, { ...folding, ...form }, backfills);
  }

  /** Resolves when the next step ends, or after `withinMs`. */
  async nextStep(withinMs: number): Promise<void> {
    const timeout = this.#port.sleep(withinMs);
    this.#port.background(timeout);
    await Promise.race([timeout, new Promise<void>((resolve) => this.#waiting.push(resolve))]);
  }
}
