import { deepStrictEqual } from "node:assert";
import type { AlertChange } from "../../core/protocol/metadata/alerts.ts";
import { hostIn } from "../../core/protocol/names.ts";
import { formatTime } from "../../core/protocol/time.ts";
import { receiveWebhooks } from "../checkers/webhook-receiver.ts";
import type { Cluster } from "../platform/cluster.ts";
import { noFaults, randomFaults } from "../platform/faults.ts";
import { ScenarioContext } from "../scenario/context.ts";
import { hourMs, type Reading, type RuleModel, randomRule } from "./rules.ts";
import { type Told, Twin } from "./twin.ts";

const minuteMs = 60_000;
const waitMs = 15_000;
/**
 * What an alert tells depends on the order in which it learns things. So each kind of event has its own minutes of the
 * hour, further apart than any fault can delay it. A late group's usual delay runs out five minutes after a
 * straggler's.
 */
const minutes = { stragglers: [12, 36], deadlineAfter: 5, onTime: 50 } as const;
const faultsMs = 60_000;
const hours = { sending: 10, quiet: 4 } as const;
const sites = ["oslo", "rome", "lima"];

/**
 * Runs a random rule over late, repeated and missing readings, under faults. Throws unless it tells what its twin does.
 */
export async function runAlertScenario(seed: number): Promise<Cluster> {
  const context = new ScenarioContext(seed, { tunables: {} });
  const rule = randomRule(context.random);
  try {
    await context.cluster.scheduler.run(new AlertScenario(context, rule).run());
  } catch (error) {
    const { when, clear, forMs, missing, query } = rule;
    const cause = context.cluster.bugs[0] ?? (error as Error).message;
    const described = JSON.stringify({ when, clear, forMs, missing, ...query.sql });
    throw new Error(`${cause}\n${described}\nReplay with: npm run sim -- alerts --seed ${seed}`, { cause: error });
  }
  return context.cluster;
}

class AlertScenario {
  readonly #context: ScenarioContext;
  readonly #rule: RuleModel;
  readonly #twin: Twin;
  readonly #faults;
  readonly #sent: Reading[] = [];
  #delayed: Reading[] = [];
  /** By site, the chance that a reading is late, and that the site sends nothing in an hour. */
  readonly #habits;

  constructor(context: ScenarioContext, rule: RuleModel) {
    const { random } = context;
    this.#context = context;
    this.#rule = rule;
    this.#twin = new Twin(rule);
    this.#faults = randomFaults(random);
    this.#habits = sites.map((site) => ({
      site,
      late: random.pick([0, 0.2, 0.5, 1]),
      missing: random.pick([0, 0.3, 0.7]),
    }));
  }

  async run(): Promise<void> {
    const context = this.#context;
    const { cluster } = context;
    const startMs = context.now;
    const changes = receiveWebhooks(cluster, () => cluster.faults !== noFaults);
    await this.#setUp();
    for (let hour = 0; hour < hours.sending + hours.quiet; hour++) {
      const start = startMs + hour * hourMs;
      for (const minute of minutes.stragglers) {
        await this.#at(start + minute * minuteMs, (now) => this.#sendStragglers(start, now));
        await this.#at(start + (minute + minutes.deadlineAfter) * minuteMs, (now) => this.#twin.passTo(now));
      }
      if (hour < hours.sending) await this.#at(start + minutes.onTime * minuteMs, () => this.#sendHour(start));
      await this.#at(start + hourMs + waitMs, (now) => this.#tellTwinOf(start + hourMs, now));
    }
    await cluster.scheduler.sleep(8 * minuteMs);
    this.#check(changes());
    deepStrictEqual(cluster.bugs, []);
  }

  async #setUp(): Promise<void> {
    const { worker, random, cluster } = this.#context;
    const { query, when, clear, forMs, missing } = this.#rule;
    // Readings that WHERE rejects are not heard of once their window is old.
    if (query.filters.mean || random.chance(0.5)) cluster.tunables.paneMs = 24 * hourMs;
    await worker.putStream("s", { wait: `${waitMs}ms`, replicas: random.pick([0, 1, 1]) });
    for (const [name, sql] of Object.entries(query.sql)) await worker.putQuery(name, sql);
    await worker.putAlert("a", {
      query: "q",
      when,
      clear,
      for: `${forMs}ms`,
      missing,
      webhook: "http://receiver.test/",
    });
  }

  /** Has an event happen at its time, amid faults and perhaps the loss of a host. */
  async #at(timeMs: number, event: (now: number) => unknown): Promise<void> {
    const context = this.#context;
    const { cluster, random } = context;
    const { scheduler } = cluster;
    await scheduler.sleep(timeMs - context.now);
    cluster.faults = this.#faults;
    if (random.chance(0.1)) {
      const host = hostIn(
        random.pick(cluster.objects.filter(({ role, store }) => role !== "region" && store.size > 0)).name,
      )!;
      cluster.note("fault: host unreachable");
      cluster.unreachable.add(host);
      scheduler.after(random.between(2000, faultsMs / 2), () => cluster.unreachable.delete(host));
    }
    const healed = scheduler.sleep(faultsMs).then(() => Object.assign(cluster, { faults: noFaults }));
    await Promise.all([event(timeMs), healed]);
  }

  async #sendHour(start: number): Promise<void> {
    const { random } = this.#context;
    const onTime: Reading[] = [];
    for (const { site, late, missing } of this.#habits) {
      const level = random.pick([1, 4, 7]);
      for (let count = random.chance(missing) ? 0 : random.between(1, 3); count > 0; count--) {
        const value = random.chance(0.9) && { v: level + random.between(-1, 3) };
        (random.chance(late) ? this.#delayed : onTime).push({
          source: site,
          site,
          time: start + count * minuteMs,
          ...value,
        });
      }
    }
    await this.#send(onTime);
  }

  /** Sends the delayed readings of one closed window, so that their order is fixed, with some that were sent before. */
  async #sendStragglers(hourStart: number, now: number): Promise<void> {
    const { random } = this.#context;
    const end = hourStart - random.pick([0, 0, 0, 1, 2, 3]) * hourMs;
    const stragglers = this.#delayed.filter((reading) => isIn(reading, end) && random.chance(0.8));
    this.#delayed = this.#delayed.filter((reading) => !stragglers.includes(reading));
    if (stragglers.length === 0) return;
    await this.#send(stragglers);
    this.#tellTwinOf(end, now);
  }

  async #send(readings: Reading[]): Promise<void> {
    const context = this.#context;
    const repeats = this.#sent.filter(() => context.random.chance(0.03));
    this.#sent.push(...readings);
    context.cluster.note("readings sent again", repeats.length);
    if (readings.length > 0) await context.withRetries(() => context.worker.send("s", [...readings, ...repeats]));
  }

  #tellTwinOf(end: number, now: number): void {
    this.#twin.takeWindow(
      end,
      this.#sent.filter((reading) => isIn(reading, end)),
      now,
    );
  }

  #check(changes: AlertChange[]): void {
    for (const site of ["", ...sites]) {
      const expected = this.#twin.groups.get(site)?.told ?? [];
      const told = changes.filter(({ group }) => (group.site ?? "") === site);
      deepStrictEqual(
        { site, told: told.map((change, index) => comparable(change, expected[index])) },
        { site, told: expected.map((each) => comparable(messageOf(each), each)) },
      );
    }
    for (const { state, past, late } of changes)
      this.#context.cluster.note(`told: ${past ? "of earlier windows" : state}${late && !past ? ", late" : ""}`);
  }
}

const isIn = ({ time }: Reading, end: number) => end - hourMs <= time && time < end;
const lateByMs = ({ toldAt, time }: Told) => toldAt - time - hourMs - waitMs;

type Compared = Pick<AlertChange, "state" | "since" | "time"> & { row?: unknown; late?: boolean; past?: boolean };

function messageOf(told: Told): Compared {
  return { ...told, since: formatTime(told.since), time: formatTime(told.time), late: told.past || lateByMs(told) > 0 };
}

/** Leaves out what the twin cannot know: a row from earlier, and whether a message that was due on the dot is late. */
function comparable({ state, since, time, row, late = false, past = false }: Compared, expected: Told | undefined) {
  return {
    ...{ state, since, time, past },
    ...(expected && "row" in expected && { row }),
    ...(expected && lateByMs(expected) !== 0 && { late }),
  };
}
