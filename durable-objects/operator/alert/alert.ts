import { dropAllGroups, firingChanges, firingGroups, forgetGroups, remindersDue } from "../../../core/alerts/firing.ts";
import { type Change, messageOf } from "../../../core/alerts/group.ts";
import { GroupPages } from "../../../core/alerts/group-pages.ts";
import { groupColumnsOf } from "../../../core/alerts/rule.ts";
import { messageColumnsOf } from "../../../core/notify/samples.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { RequestOf } from "../../../core/protocol/messages/messages.ts";
import type { FeedRequest, Replication } from "../../../core/protocol/messages/operators.ts";
import { done, type Reply } from "../../../core/protocol/messages/reply.ts";
import { type AlertWork, type FieldsRead, type Rule, subjectOf } from "../../../core/protocol/metadata/alerts.ts";
import { receiversOf } from "../../../core/protocol/metadata/receivers.ts";
import type { AlertTest } from "../../../core/protocol/schemas/notifications.ts";
import type { AlertStatus } from "../../../core/protocol/schemas/replies.ts";
import { never, parseDuration } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { Output } from "../delivery/output.ts";
import type { Evaluator } from "./evaluator.ts";
import { Mutes } from "./mutes.ts";
import { Notifier } from "./notify/notifier.ts";
import { OutageWatch } from "./outage-watch.ts";
import { ResultEvaluator } from "./result-evaluator.ts";
import { SilenceEvaluator } from "./silence-evaluator.ts";
import { upgradeGroups } from "./upgrade.ts";

/**
 * The work of an alert's operator: evaluates the rule, and sends each change to subscribers and receivers. A group's
 * change is stored in the same commit as its messages, so each change has exactly one message, even across a restart.
 */
export class Alert {
  readonly notifier: Notifier;
  readonly #port: Port;
  readonly #records: Records;
  readonly #local: Records;
  readonly #output: Output;
  readonly #pages: GroupPages;
  readonly #mutes: Mutes;
  #work: AlertWork;
  #evaluator: Evaluator;

  /** `local` is not copied to the standby. */
  constructor(port: Port, records: Records, local: Records, work: AlertWork, output: Output) {
    this.#local = local;
    this.#port = port;
    this.#records = records;
    this.#work = work;
    this.#output = output;
    this.#pages = new GroupPages(records);
    upgradeGroups(records, work.rule, this.#pages, port.now());
    this.#mutes = new Mutes(records);
    this.notifier = new Notifier(port, records, { target: () => this.#work, runDue: () => output.runDue() });
    this.#evaluator = this.#newEvaluator();
  }

  get status(): AlertStatus {
    const pages = this.#pages;
    const { overflow = false, stopped = false, blind = [], waiting = null } = this.#onResults?.status ?? {};
    const full = `It holds as many groups as it can, about ${limits.alertGroupsMax}, so some new ones are not judged.`;
    return {
      firing: firingGroups(pages),
      firingCount: pages.total("firing"),
      pendingCount: pages.total("pending"),
      overflow: overflow || pages.full,
      stopped,
      blind: pages.full ? [...blind, full] : blind,
      waiting,
      muted: this.#mutes.status,
      ...this.notifier.status,
    };
  }

  /** For an alert on silence, which has no input to say so. */
  get replication(): Replication | undefined {
    return this.#evaluator instanceof SilenceEvaluator ? this.#evaluator.replication : undefined;
  }

  get reads(): FieldsRead[] {
    return this.#evaluator.reads;
  }

  get wantsPresence(): boolean {
    return this.#onResults?.wantsPresence ?? false;
  }

  redefine(work: AlertWork): void {
    const before = this.#work;
    this.#work = work;
    this.notifier.targetChanged();
    if (JSON.stringify(before.rule) !== JSON.stringify(work.rule)) this.#changeRule(before.rule, work.rule);
    const [pagers, known] = [pagersOf(work), pagersOf(before)];
    const added = pagers.filter((id) => !known.includes(id));
    if (added.length === 0) return;
    this.#openIncidents(firingChanges(this.#pages, this.#port.now()), added);
    this.#mutes.newcomers = [...this.#mutes.newcomers.filter((id) => pagers.includes(id)), ...added];
  }

  /** Finds out again what it needs of its query, whose SQL may have changed. False if it could not. */
  async review(): Promise<boolean> {
    return (await this.#onResults?.retrace()) ?? true;
  }

  take(request: FeedRequest): void {
    this.#onResults?.take(request);
  }

  mute({ group, forMs }: RequestOf<"operator", "mute">): Reply<Pick<AlertStatus, "muted">> {
    const reply = this.#mutes.set({ group, until: this.#port.now() + forMs });
    this.#announce([]);
    return reply.ok ? { ...reply, muted: this.#mutes.status } : reply;
  }

  forget(request: RequestOf<"operator", "forget">): Reply<{ found: boolean }> {
    const through = this.#evaluator.forgetsThrough;
    const key = "group" in request ? undefined : this.#evaluator.sourceKeyOf(request.stream);
    const pattern = "group" in request ? request.group : key !== undefined && { [key]: request.source };
    if (!pattern) return { ...done, found: false };
    // A source that is the whole of its group needs no search, and may have its first row in a window that is open.
    const exact = key !== undefined && groupColumnsOf(this.#work.rule).length === 1;
    const { keys, changes } = forgetGroups(this.#pages, pattern, { exact, through, now: this.#port.now() });
    this.#announce(changes);
    this.#tell(this.#mutes.releaseResolves(keys));
    return { ...done, found: keys.length > 0 };
  }

  test(): Promise<AlertTest> {
    return this.notifier.test(messageColumnsOf(this.#work.rule));
  }

  /** Starts the evaluator's calls, if any are due. Only the alarm may call this, since they go upstream. */
  callUpstream(): void {
    const { pump } = this.#evaluator;
    if (pump.ready) this.#port.background(pump.run().then(() => this.#output.runDue()));
  }

  /** Judges and sends what is due, and returns when there will be more to do. */
  advance(): number {
    const { pump } = this.#evaluator;
    this.#announce([]);
    const times = [this.#evaluator.advance(), this.#remind(), this.#mutes.endsAt];
    times.push(this.notifier.pump({ paused: this.#mutes.coversAll }));
    return Math.min(pump.ready ? this.#port.now() : pump.checkAt(never), ...times);
  }

  get #onResults(): ResultEvaluator | undefined {
    return this.#evaluator instanceof ResultEvaluator ? this.#evaluator : undefined;
  }

  #newEvaluator(): Evaluator {
    const { rule } = this.#work;
    const announce = (changes: Change[]) => this.#announce(changes);
    return rule.kind === "results"
      ? new ResultEvaluator(this.#port, this.#records, rule, this.#pages, announce)
      : new SilenceEvaluator(
          this.#port,
          this.#records,
          rule,
          this.#pages,
          announce,
          new OutageWatch(this.#port, this.#records, this.#local),
        );
  }

  /** A rule on another query or stream starts with no groups or mutes of groups, and those that were firing resolve. */
  #changeRule(before: Rule, rule: Rule): void {
    if (subjectOf(before) === subjectOf(rule)) this.#evaluator.redefine(rule);
    else {
      this.#announce(dropAllGroups(this.#pages, this.#port.now()));
      this.#mutes.endGroups(this.#port.now());
      this.#endMutes();
      this.#evaluator.end();
      this.#evaluator = this.#newEvaluator();
    }
  }

  /** Tells only these PagerDuty receivers of groups that fired before they were added, except those that are muted. */
  #openIncidents(firing: Change[], to: string[]): void {
    const items = firing
      .filter(({ group }) => !this.#mutes.covers(group))
      .map((change) => ({ key: change.key, change: messageOf(this.#work.name, change), to }));
    if (items.length > 0) this.notifier.push(items);
  }

  /** Tells what the mutes whose time is up were holding back. */
  #endMutes(): void {
    const [mutes, now] = [this.#mutes, this.#port.now()];
    if (mutes.endsAt > now) return;
    const { newcomers } = mutes;
    const muted =
      newcomers.length > 0 ? firingChanges(this.#pages, now).filter(({ group }) => mutes.covers(group)) : [];
    const released = mutes.expire(now);
    this.#tell(released);
    const told = new Set(released.map(({ key }) => key));
    this.#openIncidents(
      muted.filter(({ key }) => !told.has(key)),
      newcomers,
    );
  }

  /** Tells again of the groups that have been firing for another `repeat`. Returns when the next will have. */
  #remind(): number {
    const { repeat } = this.#work.rule;
    if (repeat === undefined) return never;
    const repeatMs = parseDuration(repeat)!;
    this.#announce(remindersDue(this.#pages, repeatMs, this.#port.now()));
    return this.#pages.earliest("toldAt") + repeatMs;
  }

  /** What a mute that has ended was holding back goes first. */
  #announce(changes: Change[]): void {
    this.#endMutes();
    this.#tell(changes, (change) => this.#mutes.withholds(change));
  }

  #tell(changes: Change[], isMuted = (_: Change) => false): void {
    const items = changes.map((change) => ({
      key: change.key,
      change: messageOf(this.#work.name, change),
      muted: isMuted(change),
    }));
    for (const { change, muted } of items) if (!muted) this.#output.sendAlert(JSON.stringify(change));
    if (items.length > 0) this.notifier.push(items);
  }
}

const pagersOf = (work: AlertWork) =>
  receiversOf(work).flatMap(({ id, format }) => (format === "pagerduty" ? [id] : []));
