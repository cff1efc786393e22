import type { FeedRequest, Replication } from "../../../core/protocol/messages/operators.ts";
import { type AlertChange, type AlertWork, subjectOf } from "../../../core/protocol/metadata/alerts.ts";
import type { AlertStatus } from "../../../core/protocol/schemas/replies.ts";
import { formatTime, never } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { Output } from "../delivery/output.ts";
import { GroupStates, type Transition } from "./group-states.ts";
import { Notifier } from "./notify/notifier.ts";
import { ResultEvaluator } from "./result-evaluator.ts";
import { SilenceEvaluator } from "./silence-evaluator.ts";

/**
 * The work of an alert's operator: evaluates the rule, and sends each change to subscribers and the webhook. A group's
 * change is stored in the same commit as its messages, so each change has exactly one message, even across a restart.
 */
export class Alert {
  readonly notifier: Notifier;
  readonly #port: Port;
  readonly #records: Records;
  readonly #output: Output;
  readonly #groups: GroupStates;
  #work: AlertWork;
  #evaluator: ResultEvaluator | SilenceEvaluator;

  constructor(port: Port, records: Records, work: AlertWork, output: Output) {
    this.#port = port;
    this.#records = records;
    this.#work = work;
    this.#output = output;
    this.#groups = new GroupStates(records, (transition) => this.#notify(transition));
    this.notifier = new Notifier(port, records, { target: () => this.#work, runDue: () => output.runDue() });
    this.#evaluator = this.#newEvaluator();
  }

  get status(): AlertStatus {
    const groups = this.#groups.status;
    const { overflow, stopped } =
      this.#evaluator instanceof ResultEvaluator ? this.#evaluator.status : { overflow: false, stopped: false };
    return { ...groups, overflow: overflow || groups.overflow, stopped, ...this.notifier.status };
  }

  /** For an alert on silence, which has no input to say so. */
  get replication(): Replication | undefined {
    return this.#evaluator instanceof SilenceEvaluator ? this.#evaluator.replication : undefined;
  }

  /** Firing groups keep firing until the new rule resolves them, unless the new rule has another subject. */
  redefine(work: AlertWork): void {
    const before = this.#work;
    this.#work = work;
    this.notifier.targetChanged();
    if (JSON.stringify(before.rule) === JSON.stringify(work.rule)) return;
    const sameSubject = subjectOf(before.rule) === subjectOf(work.rule);
    for (const key of this.#groups.keys) {
      if (!sameSubject || !this.#groups.isFiring(key)) this.#groups.clear(key, null, this.#port.now());
    }
    if (!sameSubject || this.#evaluator instanceof SilenceEvaluator) this.#evaluator.end();
    this.#evaluator = this.#newEvaluator();
  }

  take(request: FeedRequest): void {
    if (this.#evaluator instanceof ResultEvaluator) this.#evaluator.take(request);
  }

  /** Starts a silence check if one is due. Only the alarm may call this, since the check calls upstream. */
  checkSilence(): void {
    const pump = this.#silencePump;
    if (pump?.ready) this.#port.background(pump.run().then(() => this.#output.runDue()));
  }

  /** Sends the webhooks that are due, and returns when there will be more to do. */
  advance(): number {
    const pump = this.#silencePump;
    const checkAt = pump?.ready ? this.#port.now() : (pump?.checkAt(never) ?? never);
    return Math.min(checkAt, this.notifier.pump());
  }

  get #silencePump() {
    return this.#evaluator instanceof SilenceEvaluator ? this.#evaluator.pump : undefined;
  }

  #newEvaluator(): ResultEvaluator | SilenceEvaluator {
    const { rule } = this.#work;
    return rule.kind === "results"
      ? new ResultEvaluator(this.#records, rule, this.#groups)
      : new SilenceEvaluator(this.#port, this.#records, rule, this.#groups);
  }

  #notify({ key, since, time, ...transition }: Transition): void {
    const times = { since: formatTime(since), time: formatTime(time) };
    const change: AlertChange = { type: "alert", alert: this.#work.name, ...transition, ...times };
    this.#output.sendAlert(JSON.stringify(change));
    this.notifier.push([{ key, change }]);
  }
}
