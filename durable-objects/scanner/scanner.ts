import { Failure } from "../../cluster/errors.ts";
import { FirstReadings } from "../../core/archive/first-readings.ts";
import { IdentityFinder } from "../../core/archive/identity-finder.ts";
import { wholeBatch } from "../../core/archive/rows.ts";
import { conditionPlan } from "../../core/archive/scan-sql.ts";
import { spanHolding } from "../../core/archive/spans.ts";
import { asSent } from "../../core/attributes/joined-batch.ts";
import { Batch } from "../../core/batch/batch.ts";
import type { Handlers, RequestOf } from "../../core/protocol/messages/messages.ts";
import { done, type Reply } from "../../core/protocol/messages/reply.ts";
import type { Failed } from "../../core/protocol/messages/scanner.ts";
import { never } from "../../core/protocol/time.ts";
import { FirstSources } from "../../core/state/first-sources.ts";
import type { Port } from "../../runtime/port.ts";
import { Records } from "../../runtime/storage/records.ts";
import { admitted, type Demand } from "./admission.ts";
import { dropRepeatsTask } from "./drop-repeats-task.ts";
import { foldTask } from "./fold-task.ts";
import { Purger } from "./purger.ts";
import { rewriteTask } from "./rewrite-task.ts";
import { runTask } from "./run-task.ts";

const MiB = 1024 * 1024;
const tasksMax = 64;
/**
 * The most that a task holds, besides any readings that it sorts. A fold has its panes, and a rewrite two full files, and
 * each has the bytes that it has fetched.
 */
const taskBytes = { read: 6 * MiB, fold: 12 * MiB, newest: 20 * MiB, recognise: 12 * MiB, rewrite: 48 * MiB };
/** How long after its first task a scanner erases itself, if it is idle by then. */
const lifeMs = 60_000;
const usedKey = "used";

/**
 * Reads and rewrites a stream's files. It keeps nothing from one task to the next. It stores one mark, so that its
 * usage is stored too, and soon erases itself, which hands those counts on. So nothing of it outlasts its stream.
 */
export class Scanner implements Handlers<"scanner"> {
  readonly #port: Port;
  readonly #records: Records;
  readonly #purger: Purger;
  /** Waiting or running. */
  #tasks = 0;

  constructor(port: Port) {
    this.#port = port;
    this.#records = new Records(port.store);
    this.#purger = new Purger(port, this.#records);
  }

  fold(task: RequestOf<"scanner", "fold">) {
    return this.#inTurn({ bytes: taskBytes.fold, background: task.background }, (port) => foldTask(port, task));
  }

  read(task: RequestOf<"scanner", "read">) {
    return this.#inTurn({ bytes: taskBytes.read + FirstReadings.bytesHeldAtMost(task) }, async (port) => {
      const plan = conditionPlan(task.where);
      const first = new FirstReadings(task);
      const report = await runTask(port, task, {
        plan,
        span: () => first.wanted(task.span),
        // Attributes are joined again to the few readings that are given out.
        add: ({ batch, rows }) => first.add({ batch: asSent(batch), rows: plan.matching(batch, rows) }),
      });
      return { ...report, ...first.take() };
    });
  }

  newest(task: RequestOf<"scanner", "newest">) {
    return this.#inTurn({ bytes: taskBytes.newest }, async (port) => {
      const plan = conditionPlan(task.where);
      const first = new FirstSources(task);
      const report = await runTask(port, task, {
        plan,
        span: () => task.span,
        add: ({ batch, rows }) => first.add({ batch: asSent(batch), rows: plan.matching(batch, rows) }),
      });
      return { ...report, ...first.take() };
    });
  }

  times(task: RequestOf<"scanner", "times">) {
    return this.#inTurn({ bytes: taskBytes.read }, async (port) => {
      let [oldest, newest] = [never, -never];
      const report = await runTask(port, task, {
        plan: conditionPlan(undefined),
        fields: [],
        span: () => task.span,
        add({ batch: { times }, rows }) {
          for (const row of rows) {
            oldest = Math.min(oldest, times[row]!);
            newest = Math.max(newest, times[row]!);
          }
        },
      });
      return { ...report, span: spanHolding({ oldest, newest }) };
    });
  }

  recognise(task: RequestOf<"scanner", "recognise">) {
    return this.#inTurn({ bytes: taskBytes.recognise }, async (port) => {
      const finder = new IdentityFinder(task.batches.map((bytes) => wholeBatch(new Batch(bytes))));
      const report = await runTask(port, task, {
        plan: conditionPlan(undefined),
        span: () => task.span,
        add: (rows) => finder.lookIn(rows),
      });
      return { ...report, known: finder.known };
    });
  }

  rewrite(request: RequestOf<"scanner", "rewrite">) {
    return this.#inTurn({ bytes: taskBytes.rewrite }, (port) => rewriteTask(port, request));
  }

  dropRepeats(request: RequestOf<"scanner", "dropRepeats">) {
    return this.#inTurn({ bytes: taskBytes.rewrite }, (port) => dropRepeatsTask(port, request));
  }

  async purge({ prefix }: RequestOf<"scanner", "purge">) {
    await this.#purger.start(prefix);
    return done;
  }

  async erase() {
    await this.#port.erase();
    return done;
  }

  async alarm(): Promise<void> {
    if (this.#purger.active) await this.#purger.step();
    else if (this.#tasks > 0) this.#port.wakeBy(this.#port.now() + lifeMs);
    else await this.#port.erase();
  }

  async #inTurn<Answer>(demand: Demand, work: (port: Port) => Promise<Answer>): Promise<Reply<Answer> | Failed> {
    if (this.#tasks >= tasksMax)
      return { ok: false, code: "overloaded", message: "Too many scans of this stream are waiting." };
    this.#records.ensure(usedKey, true);
    this.#port.wakeBy(this.#port.now() + lifeMs);
    this.#tasks++;
    try {
      return { ...done, ...(await admitted(this.#port, demand, (sleep) => work({ ...this.#port, sleep }))) };
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      return { ok: false, code: "failed", failure: { status: error.status, code: error.code, message: error.message } };
    } finally {
      this.#tasks--;
    }
  }
}
