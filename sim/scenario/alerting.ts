import { ok, strictEqual } from "node:assert";
import { isDeepStrictEqual } from "node:util";
import type { Result } from "../../core/protocol/schemas/replies.ts";
import { floorTo } from "../../core/protocol/time.ts";
import type { Sent } from "../checkers/sent.ts";
import { regionsOf, timesOf } from "../checkers/sent.ts";
import type { ScenarioContext } from "./context.ts";
import type { DerivedModel } from "./derived-model.ts";
import type { Row } from "./query-model.ts";

/** A webhook's body. */
interface Change {
  state: "firing" | "resolved";
  group: { site: string | null };
  row: Row | null;
  since: string;
  time: string;
}

/** A possible state of one group. `since` is the end of its first true window, or null while the condition is false. */
interface State {
  since: number | null;
  firing: boolean;
}

/** Whether the condition holds for a group in one window. `keep` leaves the group's state unchanged. */
type Verdict = boolean | "keep";

const name = "odd";
const holds = ({ n }: Row) => (n as number) % 2 === 1;

/** Creates an alert on a query over queries, receives its webhooks unreliably, and checks them against a model. */
export class Alerting {
  readonly #context: ScenarioContext;
  readonly #forMs: number;
  readonly #missing: "keep" | "resolve";
  /** Bodies by `webhook-id`, in the order of their first delivery. */
  readonly #received = new Map<string, string>();
  #madeAt = 0;

  constructor(context: ScenarioContext) {
    const { cluster, random } = context;
    this.#context = context;
    this.#forMs = random.pick([0, 0, 10_000]);
    this.#missing = random.pick(["keep", "resolve"]);
    cluster.receiver = ({ headers, body }) => {
      if (!context.over && random.chance(0.3)) return 500;
      const id = headers["webhook-id"]!;
      if ((this.#received.get(id) ?? body) !== body) cluster.bugs.push(`The alert sent two bodies as ${id}.`);
      if (!this.#received.has(id) && [...this.#received.values()].includes(body))
        cluster.bugs.push(`The alert told this again, as ${id}: ${body}`);
      this.#received.set(id, body);
      return 204;
    };
  }

  get changes(): Change[] {
    return [...this.#received.values()].map((body) => JSON.parse(body));
  }

  async put(query: string): Promise<void> {
    const rule = { when: "n % 2 = 1", for: `${this.#forMs}ms`, missing: this.#missing };
    await this.#context.worker.putAlert(name, { query, ...rule, webhook: "http://receiver.test/" });
    this.#madeAt = this.#context.now;
  }

  delete(): Promise<unknown> {
    return this.#context.worker.deleteAlert(name);
  }

  /**
   * Checks that the webhooks are those that the rule gives for the first revision of each window. `history` has the
   * last revisions, and `received` has what a subscriber got. If neither has the first revision of a window that had
   * readings, any verdict is allowed for that window.
   */
  check({ lengthMs, everyMs }: DerivedModel, history: Result[], received: Result[]): void {
    const endOf = ({ end }: Result) => Date.parse(end);
    const firsts = new Map(
      [...history, ...received].filter(({ revision }) => revision === 1).map((r) => [endOf(r), r]),
    );
    const withReadings = new Set(history.map(endOf));
    const { sent, deletions, settings } = this.#context;
    // A window has left the history if its readings were deleted, or were repeats that another region stamped anew.
    const mayHaveLeft = (reading: Sent) =>
      deletions.picking(reading).length > 0 || (reading.time === undefined && regionsOf(reading) > 1);
    for (const { oldest, newest } of sent.filter(mayHaveLeft).map(timesOf))
      for (
        let end = floorTo(oldest - lengthMs, everyMs) + (lengthMs % everyMs);
        end <= newest + 2 * lengthMs;
        end += everyMs
      )
        withReadings.add(end);
    // On the wall clock, a backlog from long before the alert must tell nobody.
    for (const end of withReadings)
      if (settings.clock === "wall" && end < this.#madeAt - 120_000) withReadings.delete(end);
    const { changes } = this;
    const sites = new Set([
      ...[...history, ...received].flatMap(({ rows }) => rows.map(({ site }) => site)),
      ...changes.map(({ group }) => group.site),
    ]);
    // The empty windows that follow are all alike, so only the first can change anything.
    const [firstEnd, lastEnd] = [Math.min(...withReadings), Math.max(...withReadings) + everyMs];

    for (const site of sites) {
      const notified = changes.filter(({ group }) => group.site === site);
      let states: State[] = [{ since: null, firing: false }];
      for (let end = firstEnd; end <= lastEnd; end += everyMs) {
        const where = `site ${site}, at ${new Date(end).toISOString()}`;
        const first = firsts.get(end);
        const row = first?.rows.find((candidate) => candidate.site === site) ?? null;
        const verdicts: Verdict[] =
          first || !withReadings.has(end) ? [this.#verdictOn(row, first?.flags ?? [])] : [true, false, "keep"];
        // The alert may skip a window that closed before it was created. If that window was empty then, it had no
        // result and may be judged as empty, even though a straggler later gives it a revision 1.
        const early = end <= this.#madeAt;
        if (early) verdicts.push("keep", this.#verdictOn(null, []));
        const change = notified[0] && Date.parse(notified[0].time) === end ? notified.shift() : undefined;
        const next = states.flatMap((state) => verdicts.flatMap((verdict) => this.#step(state, verdict, end, change)));
        states = [...new Map(next.map((state) => [JSON.stringify(state), state])).values()];
        ok(states.length > 0, `The alert wrongly told ${change ? JSON.stringify(change) : "nothing"} of ${where}.`);
        const rightRow = !change || !first || isDeepStrictEqual(change.row, row) || (early && change.row === null);
        ok(rightRow, `The alert told the wrong row of ${where}.`);
      }
      strictEqual(notified[0], undefined, `The alert told this twice, or out of order: ${JSON.stringify(notified[0])}`);
    }
  }

  #verdictOn(row: Row | null, flags: Result["flags"]): Verdict {
    if (flags.includes("started_midway")) return "keep";
    if (row) return holds(row);
    return this.#missing === "resolve" && !flags.includes("overflow") ? false : "keep";
  }

  /** Returns the state after a window, or no state if that step would not send exactly `change`. */
  #step(before: State, verdict: Verdict, end: number, change: Change | undefined): State[] {
    if (verdict === "keep") return change ? [] : [before];
    const since = verdict ? (before.since ?? end) : null;
    const firing = since !== null && end - since >= this.#forMs;
    const due = firing === before.firing ? undefined : [firing ? "firing" : "resolved", since ?? before.since];
    return isDeepStrictEqual(due, change && [change.state, Date.parse(change.since)]) ? [{ since, firing }] : [];
  }
}
