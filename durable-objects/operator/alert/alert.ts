import type { FeedRequest } from "../../../core/protocol/messages/operators.ts";
import {
  type AlertChange,
  type AlertStatus,
  type AlertWork,
  subjectOf,
} from "../../../core/protocol/metadata/alerts.ts";
import { Demand } from "../../../core/protocol/metadata/directory.ts";
import { formatTime, never } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { Output } from "../delivery/output.ts";
import type { InputNeeds } from "../inputs/operator-inputs.ts";
import { GroupStates, type Transition } from "./group-states.ts";
import { ResultEvaluator } from "./result-evaluator.ts";
import { SilenceEvaluator } from "./silence-evaluator.ts";
import { Webhooks } from "./webhooks.ts";

/**
 * The work of an alert's operator. A group's change is stored in one write with the messages that tell of it, so each
 * change has one message, whenever the object restarts.
 */
export class Alert {
  readonly wish: InputNeeds = { demand: Demand.empty, awaits: null };
  readonly #port: Port;
  readonly #records: Records;
  readonly #output: Output;
  readonly #groups: GroupStates;
  readonly #webhooks: Webhooks;
  #work: AlertWork;
  #watch: ResultEvaluator | SilenceEvaluator;

  constructor(port: Port, records: Records, work: AlertWork, output: Output) {
    this.#port = port;
    this.#records = records;
    this.#work = work;
    this.#output = output;
    this.#groups = new GroupStates(records, (turn) => this.#tell(turn));
    this.#webhooks = new Webhooks(port, records, { target: () => this.#work, tend: () => output.runDue() });
    this.#watch = this.#newWatch();
  }

  get status(): AlertStatus {
    const groups = this.#groups.status;
    const { overflow, stopped } =
      this.#watch instanceof ResultEvaluator ? this.#watch.status : { overflow: false, stopped: false };
    return { ...groups, overflow: overflow || groups.overflow, stopped, ...this.#webhooks.status };
  }

  /** What fires goes on firing until the new rule resolves it, unless that is about something else. */
  redefine(work: AlertWork): void {
    const before = this.#work;
    this.#work = work;
    this.#webhooks.targetChanged();
    if (JSON.stringify(before.rule) === JSON.stringify(work.rule)) return;
    const same = subjectOf(before.rule) === subjectOf(work.rule);
    for (const key of this.#groups.keys) {
      if (!same || !this.#groups.isFiring(key)) this.#groups.clear(key, null, this.#port.now());
    }
    if (!same || this.#watch instanceof SilenceEvaluator) this.#watch.end();
    this.#watch = this.#newWatch();
  }

  take(feeding: FeedRequest): void {
    if (this.#watch instanceof ResultEvaluator) this.#watch.take(feeding);
  }

  /** From the alarm, since it calls against the flow. */
  wake(): void {
    const watch = this.#watch;
    if (watch instanceof SilenceEvaluator && watch.pump.ready)
      this.#port.background(watch.pump.run().then(() => this.#output.runDue()));
  }

  /** Sends the webhooks that are due, and returns when there will be more to do. */
  advance(): number {
    const watch = this.#watch;
    const checkAt =
      watch instanceof ResultEvaluator ? never : watch.pump.ready ? this.#port.now() : watch.pump.checkAt(never);
    return Math.min(checkAt, this.#webhooks.pump());
  }

  #newWatch(): ResultEvaluator | SilenceEvaluator {
    const { rule } = this.#work;
    return rule.kind === "results"
      ? new ResultEvaluator(this.#records, rule, this.#groups)
      : new SilenceEvaluator(this.#port, this.#records, rule, this.#groups);
  }

  #tell({ key, since, time, ...turn }: Transition): void {
    const times = { since: formatTime(since), time: formatTime(time) };
    const json = JSON.stringify({ type: "alert", alert: this.#work.name, ...turn, ...times } satisfies AlertChange);
    this.#output.sendAlert(json);
    this.#webhooks.push(key, json);
  }
}
