import { Failure } from "../../cluster/errors.ts";
import { FirstReadings } from "../../core/archive/first-readings.ts";
import { IdentityFinder } from "../../core/archive/identity-finder.ts";
import { conditionPlan } from "../../core/archive/scan-sql.ts";
import { Batch } from "../../core/batch/batch.ts";
import type { Handlers, RequestOf } from "../../core/protocol/messages/messages.ts";
import { done, type Reply } from "../../core/protocol/messages/reply.ts";
import type { Failed } from "../../core/protocol/messages/scanner.ts";
import type { Port } from "../../runtime/port.ts";
import { Records } from "../../runtime/storage/records.ts";
import { foldTask } from "./fold-task.ts";
import { Purger } from "./purger.ts";
import { rewriteTask } from "./rewrite-task.ts";
import { runTask } from "./run-task.ts";

/** Tasks take turns, to bound memory. With two at once, one that waits for a leaf does not hold up all others. */
const runningMax = 2;
const waitingMax = 64;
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
  readonly #waiting: (() => void)[] = [];
  #running = 0;

  constructor(port: Port) {
    this.#port = port;
    this.#records = new Records(port.store);
    this.#purger = new Purger(port, this.#records);
  }

  fold(task: RequestOf<"scanner", "fold">) {
    return this.#inTurn(() => foldTask(this.#port, task));
  }

  read(task: RequestOf<"scanner", "read">) {
    return this.#inTurn(async () => {
      const plan = conditionPlan(task.where);
      const first = new FirstReadings(task);
      const report = await runTask(this.#port, task, {
        plan,
        span: () => first.wanted(task.span),
        add: ({ batch, rows }) => first.add({ batch, rows: plan.matching(batch, rows) }),
      });
      return { ...report, ...first.take() };
    });
  }

  recognise(task: RequestOf<"scanner", "recognise">) {
    return this.#inTurn(async () => {
      const finder = new IdentityFinder(task.batches.map((bytes) => new Batch(bytes)));
      const report = await runTask(this.#port, task, {
        plan: conditionPlan(undefined),
        span: () => task.span,
        add: (rows) => finder.lookIn(rows),
      });
      return { ...report, known: finder.known };
    });
  }

  rewrite(request: RequestOf<"scanner", "rewrite">) {
    return this.#inTurn(() => rewriteTask(this.#port, request));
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
    else if (this.#running > 0) this.#port.wakeBy(this.#port.now() + lifeMs);
    else await this.#port.erase();
  }

  async #inTurn<Answer>(work: () => Promise<Answer>): Promise<Reply<Answer> | Failed> {
    if (this.#waiting.length >= waitingMax)
      return { ok: false, code: "overloaded", message: "Too many scans of this stream are waiting." };
    this.#records.ensure(usedKey, true);
    this.#port.wakeBy(this.#port.now() + lifeMs);
    if (this.#running < runningMax) this.#running++;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      return { ...done, ...(await work()) };
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      return { ok: false, code: "failed", failure: { status: error.status, code: error.code, message: error.message } };
    } finally {
      const next = this.#waiting.shift();
      if (next) next();
      else this.#running--;
    }
  }
}
