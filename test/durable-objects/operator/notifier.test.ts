import { describe, expect, test } from "vitest";
import { silenceColumns } from "../../../core/notify/samples.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { Notifier } from "../../../durable-objects/operator/alert/notify/notifier.ts";
import { sortable, under } from "../../../runtime/storage/keys.ts";
import { Records } from "../../../runtime/storage/records.ts";
import { Cluster } from "../../../sim/platform/cluster.ts";
import { routingKey, Service } from "../../support/services.ts";
import { hour, iso, minute, second, T } from "../../support/world.ts";

const receiver = (format, id = format) => ({ id, format, url: `http://${id}.test/path`, routingKey });
const item = (site, state = "firing", more = {}) => ({
  key: String(site),
  change: { type: "alert", alert: "a", state, group: { site }, row: null, since: iso(T), time: iso(T), ...more },
});
const many = (count, from = 0) => Array.from({ length: count }, (_, index) => item(from + index));

/** A notifier by itself on the simulator's clock and store, so that a test can push whatever a rule might. */
function start(notify, prepare = (_records) => {}) {
  const cluster = new Cluster(1, T);
  const { scheduler } = cluster;
  const { store } = cluster.object("operator", "alone");
  const records = new Records(store);
  const services = Object.fromEntries(notify.map(({ id, format }) => [id, new Service(format)]));
  const rig = { records, store, services, attempts: [], delivered: [], answer: (_change, _id) => 200, dueAt: Infinity };
  cluster.receiver = (request) => {
    const to = new URL(request.url).hostname.replace(".test", "");
    const id = request.headers["webhook-id"];
    rig.attempts.push({ to, id, at: scheduler.now });
    const change = id && JSON.parse(request.body);
    const answer = rig.answer(change, to);
    if (answer !== 200) return answer;
    if (!id) return services[to].answer(request, scheduler.now);
    rig.delivered.push({ to, id, ...change });
    return 200;
  };
  const runDue = () => {
    const dueAt = rig.notifier.pump();
    store.commit();
    if (dueAt >= rig.dueAt) return;
    rig.dueAt = dueAt;
    scheduler.after(Math.max(1, dueAt - scheduler.now), () => {
      if (rig.dueAt !== dueAt) return;
      rig.dueAt = Infinity;
      runDue();
    });
  };
  const port = {
    name: "operator/enam/abc",
    now: () => scheduler.now,
    random: () => cluster.random.between(0, 999) / 1000,
    sleep: (durationMs) => scheduler.sleep(durationMs),
    log() {},
    background() {},
  };
  const target = { name: "a", rule: { repeat: "1m" }, notify, webhook: null, secret: "whsec_AAAA" };
  /** The attempts that were under way never end. */
  const restart = () => {
    const post = (request) =>
      new Promise((settle) => cluster.post(request, (answer) => rig.notifier === own && settle(answer)));
    const own = new Notifier({ ...port, post }, records, { target: () => target, runDue });
    rig.notifier = own;
    runDue();
  };
  prepare(records);
  restart();
  return Object.assign(rig, {
    cluster,
    restart,
    run: (work) => scheduler.run(work),
    pass: (durationMs) => scheduler.run(scheduler.sleep(durationMs)),
    push: (items) => [rig.notifier.push(items), runDue()],
    retarget: (changed) => [Object.assign(target, { notify: changed }), rig.notifier.targetChanged(), runDue()],
    history: (limit = 1000, after = null) => rig.notifier.history({ limit, after }),
    keys: (prefix) => records.keys(under(prefix)),
  });
}

describe("a webhook", () => {
  test("that refuses hundreds of groups, one with hundreds waiting, still gets another's at once", async () => {
    const rig = start([receiver("webhook")]);
    rig.answer = ({ group }) => (group.site < 500 ? 500 : 200);
    const flaps = Array.from({ length: 300 }, (_, order) =>
      item(0, order % 2 ? "firing" : "resolved", { row: { order } }),
    );
    rig.push([...many(500), ...flaps]);
    await rig.pass(20 * minute);
    rig.push([item(500)]);
    await rig.pass(second);
    expect(rig.delivered).toMatchObject([{ group: { site: 500 } }]);

    rig.answer = () => 200;
    await rig.pass(11 * minute);
    expect(rig.delivered.flatMap(({ row }) => row?.order ?? [])).toEqual(flaps.map((_, order) => order));
    expect([rig.delivered.length, rig.notifier.status.undelivered]).toEqual([801, 0]);
    expect([rig.keys("backlog/"), rig.dueAt]).toEqual([[], Infinity]);
  });

  test("retries a new failure as usual, though hundreds of older ones are overdue", async () => {
    const rig = start([receiver("webhook")]);
    rig.answer = () => 500;
    rig.push(many(500));
    await rig.pass(hour);
    rig.push([item(500)]);
    await rig.pass(20 * second);
    rig.answer = ({ group }) => (group.site < 500 ? 500 : 200);
    await rig.pass(20 * second);
    expect(rig.delivered).toHaveLength(1);
  });

  test.each([
    ["fails", 500, 2 * 1000],
    ["never answers", undefined, 0],
  ])("that %s gets 64 attempts in a rest, however many wait", async (_, answer, firstTries) => {
    const rig = start([receiver("webhook")]);
    rig.answer = () => answer;
    rig.push(many(1000));
    await rig.pass(hour);
    const before = rig.attempts.length;
    expect(before).toBeLessThan(firstTries + 64 * 20);
    await rig.pass(hour);
    expect(rig.attempts.length - before).toBeLessThanOrEqual(64 * 8);
    rig.answer = () => 200;
    await rig.pass(11 * minute);
    expect(rig.delivered).toHaveLength(1000);
  });

  test("that hangs leaves the other receivers their connections, and one over", async () => {
    const rig = start([receiver("webhook", "stuck"), receiver("webhook"), receiver("slack")]);
    rig.answer = (_, to) => (to === "stuck" ? undefined : 200);
    rig.push(many(100));
    await rig.pass(9 * second);
    expect(rig.attempts.filter(({ to }) => to === "stuck")).toHaveLength(2);
    expect(rig.notifier.status.receivers.map(({ undelivered }) => undelivered)).toEqual([100, 0, 0]);
  });

  test.each([1, 2, 3])("gets each group's changes in order, through losses and restarts (%i)", async (seed) => {
    const rig = start([receiver("webhook")]);
    const { random, faults } = rig.cluster;
    rig.cluster.faults = { ...faults, requestLoss: 0.05, replyLoss: 0.05 };
    rig.answer = () => (random.chance(0.1 * seed) ? 503 : 200);
    for (let order = 0; order < 300; order += 5) {
      rig.push(
        [0, 1, 2, 3, 4].map((step) => item(random.between(0, 5 * seed), "firing", { row: { order: order + step } })),
      );
      await rig.pass(random.between(0, 300));
      if (random.chance(0.3)) rig.restart();
    }
    await rig.pass(6 * hour);
    expect(new Set(rig.delivered.map(({ id, row }) => `${id} ${row.order}`)).size).toBe(300);
    const last = {};
    for (const { group, row } of rig.delivered) {
      expect(row.order).toBeGreaterThanOrEqual(last[group.site] ?? 0);
      last[group.site] = row.order;
    }
    expect([rig.notifier.status.undelivered, rig.keys("backlog/"), rig.dueAt]).toEqual([0, [], Infinity]);
  });

  test("gets a change that was pushed before a restart, with no pump between", async () => {
    const rig = start([receiver("webhook")]);
    rig.notifier.push([item(1)]);
    await rig.pass(second);
    rig.restart();
    await rig.pass(second);
    expect(rig.delivered).toHaveLength(1);
  });

  test("costs under three rows a message in a burst", async () => {
    const rig = start([receiver("webhook")]);
    rig.push(many(1000));
    await rig.pass(minute);
    expect(rig.delivered).toHaveLength(1000);
    expect(rig.store.rowsWritten).toBeLessThan(3000);
  });

  test("gets what an earlier release left queued, under its ids", async () => {
    const rig = start([receiver("webhook")], (records) => {
      records.put("webhooks", { sequence: 9, undelivered: 2, abandoned: 4, lastDelivery: null });
      for (const [sequence, state] of [
        [3, "firing"],
        [7, "resolved"],
      ]) {
        const body = JSON.stringify(item("oslo", state).change);
        records.put(`webhook/${sortable(sequence)}`, { sequence, group: "oslo", queuedAt: T, dueAt: T + hour, body });
      }
    });
    rig.push([item("oslo")]);
    await rig.pass(second);
    expect(rig.delivered.map(({ id }) => id.split("_").at(-1))).toEqual(["3", "7", "12"]);
    expect(rig.notifier.status).toMatchObject({ undelivered: 0, abandoned: 4 });
    expect(rig.keys("webhook")).toEqual([]);
  });

  test("loses its oldest when too many wait", async () => {
    const rig = start([receiver("webhook")]);
    rig.answer = () => undefined;
    rig.push(many(limits.webhooksWaitingMax + 300));
    await rig.pass(second);
    expect(rig.notifier.status).toMatchObject({ undelivered: limits.webhooksWaitingMax, abandoned: 300 });
    expect(rig.history(2, 302).changes.map(({ deliveries }) => deliveries[0].state)).toEqual(["waiting", "abandoned"]);
  });
});

describe.each(["slack", "discord", "ntfy"])("%s", (format) => {
  test("gets a burst that comes over a minute in a handful of messages, which count all of it", async () => {
    const rig = start([receiver(format)]);
    for (let push = 0; push < 50; push++, await rig.pass(1200)) rig.push(many(40, 40 * push));
    await rig.pass(minute);
    const { texts, refusals } = rig.services[format];
    const counts = texts.map((text) => Number(/^a: ([\d,]+) firing/.exec(text)[1].replace(",", "")));
    expect([counts.reduce((sum, count) => sum + count), refusals]).toEqual([2000, []]);
    expect(texts.length).toBeLessThanOrEqual(7);

    rig.push([item("later")]);
    await rig.pass(2 * second);
    expect(rig.services[format].texts.at(-1)).toContain("later");
  });
});

describe.each(["slack", "pagerduty"])("%s", (format) => {
  test("is left alone for as long as it asks, even across a restart", async () => {
    const rig = start([receiver(format)]);
    rig.answer = () => ({ status: 429, retryAfterMs: 5 * minute });
    rig.push(many(3));
    await rig.pass(minute);
    rig.restart();
    rig.answer = () => 200;
    await rig.pass(4 * minute);
    expect(rig.attempts).toHaveLength(1);
    expect(rig.history().changes.at(-1).deliveries).toMatchObject([{ state: "waiting", attempts: 1, status: 429 }]);
    await rig.pass(10 * second);
    expect(rig.notifier.status).toMatchObject({ undelivered: 0, abandoned: 0 });
  });

  test("is not asked again after another 4xx, and is for a day after a 5xx", async () => {
    const rig = start([receiver(format)]);
    rig.answer = () => 404;
    rig.push([item(1)]);
    await rig.pass(minute);
    expect([rig.attempts.length, rig.notifier.status.abandoned]).toEqual([1, 1]);
    rig.answer = () => 503;
    rig.push([item(2)]);
    await rig.pass(23 * hour);
    expect(rig.notifier.status).toMatchObject({ undelivered: 1, abandoned: 1 });
    await rig.pass(2 * hour);
    expect([rig.notifier.status.abandoned, rig.dueAt]).toEqual([2, Infinity]);
    expect(rig.attempts.length).toBeLessThan(200);
  });

  test("gets a test between the messages of its queue, within its rate", async () => {
    const rig = start([receiver(format)]);
    rig.push(many(150));
    await rig.pass(second + 1);
    expect(await rig.run(rig.notifier.test(silenceColumns))).toMatchObject({ deliveries: [{ format, ok: true }] });
    await rig.pass(2 * minute);
    const { texts, refusals, incidents } = rig.services[format];
    expect([texts.filter((text) => text?.startsWith("Test: ")).length, refusals]).toEqual([1, []]);
    expect(incidents.size).toBe(format === "slack" ? 0 : 150);
  });
});

test("PagerDuty has one incident for each group and one for each past spell, and removal resolves them all", async () => {
  const rig = start([receiver("pagerduty")]);
  const summaries = () =>
    [...rig.services.pagerduty.incidents.values()].map(({ summary }) => summary.split(" since")[0]);
  rig.push([
    item(1),
    item(2),
    item(1, "firing", { repeat: true }),
    item(2, "resolved"),
    item(1, "firing", { past: true }),
  ]);
  await rig.pass(minute);
  expect(summaries()).toEqual(["a firing for site=1", "a fired earlier for site=1"]);
  rig.answer = () => 500;
  rig.push([item(1, "resolved")]);
  rig.retarget([]);
  await rig.pass(minute);
  rig.restart();
  rig.answer = () => 200;
  await rig.pass(2 * minute);
  expect([summaries(), rig.keys("incidents/"), rig.dueAt]).toEqual([[], [], Infinity]);
  expect(rig.history(1).changes[0].deliveries).toMatchObject([
    { state: "abandoned", error: "The receiver was removed." },
  ]);
});

describe("saving a mended receiver", () => {
  test("retries all that waits at once", async () => {
    const rig = start([receiver("webhook")]);
    rig.answer = () => 404;
    rig.push(many(200));
    await rig.pass(hour);
    rig.answer = () => 200;
    rig.retarget([{ ...receiver("webhook"), url: "http://webhook.test/mended" }]);
    await rig.pass(10 * second);
    expect([rig.delivered.length, rig.keys("backlog/")]).toEqual([200, []]);
  });

  test("ends a pause that it asked for, if its headers have changed", async () => {
    const rig = start([receiver("ntfy")]);
    rig.answer = () => ({ status: 429, retryAfterMs: 6 * hour });
    rig.push([item(1)]);
    await rig.pass(minute);
    rig.answer = () => 200;
    rig.retarget([{ ...receiver("ntfy"), template: "{{summary}}" }]);
    await rig.pass(minute);
    expect(rig.attempts).toHaveLength(1);
    rig.retarget([{ ...receiver("ntfy"), headers: { Authorization: "Bearer key" } }]);
    await rig.pass(10 * second);
    expect(rig.services.ntfy.texts).toHaveLength(1);
  });

  test.each([
    ["by a change", (rig) => rig.retarget([receiver("discord")])],
    ["or testing it", (rig) => rig.run(rig.notifier.test(silenceColumns))],
  ])("%s resumes the posts that Discord's 404 stopped", async (_, mend) => {
    const rig = start([receiver("discord")]);
    rig.answer = () => 404;
    rig.push([item(1)]);
    await rig.pass(minute);
    rig.restart();
    rig.answer = () => 200;
    rig.push(many(300));
    await rig.pass(minute);
    expect([rig.attempts.length, rig.notifier.status.abandoned, rig.dueAt]).toEqual([1, 301, Infinity]);
    await mend(rig);
    rig.push([item("new")]);
    await rig.pass(minute);
    expect(rig.services.discord.texts.at(-1)).toContain("site=new");
  });
});

describe("reminders", () => {
  const reminders = (count) => many(count).map(({ key }) => item(Number(key), "firing", { repeat: true }));

  test.each([
    ["webhook", 503],
    ["webhook", undefined],
    ["slack", 503],
    ["pagerduty", 503],
  ])("do not pile up for a %s that answers %s", async (format, answer) => {
    const rig = start([receiver(format)]);
    rig.answer = () => answer;
    rig.push(many(100));
    for (let round = 0; round < 10; round++) {
      await rig.pass(minute);
      if (round === 5) rig.restart();
      rig.push(reminders(100));
    }
    expect(rig.notifier.status).toMatchObject({ undelivered: 100, abandoned: 0 });
    expect(rig.history(1).changes).toMatchObject([{ repeat: true, deliveries: [] }]);
  });

  test("go to a webhook for the groups that have nothing waiting", async () => {
    const rig = start([receiver("webhook")]);
    rig.answer = ({ group }) => (group.site === 0 ? 500 : 200);
    rig.push(many(2));
    await rig.pass(minute);
    rig.push(reminders(2));
    await rig.pass(second);
    expect(rig.delivered).toMatchObject([{ group: { site: 1 } }, { group: { site: 1 }, repeat: true }]);
    expect(rig.notifier.status.undelivered).toBe(1);
  });

  test("make way for a webhook's changes, and are dropped for one of their own group", async () => {
    const rig = start([receiver("webhook")]);
    rig.push(reminders(300));
    rig.push([item("new"), item(299, "resolved")]);
    rig.restart();
    await rig.pass(minute);
    const firstTwenty = rig.delivered.slice(0, 20).filter(({ repeat }) => !repeat);
    expect(firstTwenty.map(({ group }) => group.site).sort()).toEqual([299, "new"]);
    expect(new Set(rig.delivered.map(({ id }) => id)).size).toBe(301);
    expect(rig.notifier.status).toMatchObject({ undelivered: 0, abandoned: 1 });
    expect([rig.keys("backlog/"), rig.dueAt]).toEqual([[], Infinity]);
  });

  test("do not make a chat's next change wait for the end of their burst", async () => {
    const rig = start([receiver("slack")]);
    for (let site = 0; site < 20; site++, await rig.pass(2 * second))
      rig.push([item(site, "firing", { repeat: true })]);
    rig.push([item("new")]);
    await rig.pass(3 * second);
    expect(rig.services.slack.texts.at(-1)).toContain("site=new");
  });
});

describe("the history", () => {
  test("has muted changes, which nobody is told", async () => {
    const rig = start([receiver("webhook"), receiver("slack")]);
    rig.push([{ ...item(1), muted: true }, item(2), { ...item(3), muted: true }]);
    await rig.pass(minute);
    expect([rig.delivered.length, rig.services.slack.texts]).toEqual([
      1,
      [expect.stringMatching(/^a firing for site=2/)],
    ]);
    const [muted, told] = [
      { muted: true, deliveries: [] },
      { state: "delivered", attempts: 1, status: 200 },
    ];
    expect(rig.history().changes).toMatchObject([muted, { id: rig.delivered[0].id, deliveries: [told, told] }, muted]);
  });

  test("is kept with no receiver and no alarm, in pages, until it is too old", async () => {
    const rig = start([]);
    rig.push(many(150));
    const first = rig.history(100);
    const rest = rig.history(100, Number(first.next));
    expect([...first.changes, ...rest.changes].map(({ group }) => group.site)).toEqual(
      [...Array(150).keys()].reverse(),
    );
    expect([rest.next, rig.dueAt]).toEqual([null, Infinity]);
    await rig.pass(limits.alertHistoryMs + 1);
    expect(rig.history()).toEqual({ changes: [], next: null });
    rig.push([item("new")]);
    expect(rig.keys("changes/")).toHaveLength(1);
  });

  test("is cut to its size, but not before what waits has been sent", async () => {
    const rig = start([receiver("webhook")]);
    rig.answer = ({ group }) => (group.site === "first" ? 500 : 200);
    const row = { text: "x".repeat(1024 * 1024) };
    rig.push([
      item("first"),
      ...Array.from({ length: 34 }, (_, site) => ({ ...item(site, "firing", { row }), muted: true })),
    ]);
    expect(rig.keys("changes/")).toHaveLength(34);
    rig.answer = () => 200;
    await rig.pass(minute);
    expect([rig.delivered.length, rig.keys("changes/").length, rig.keys("deliveries/")]).toEqual([1, 31, []]);
  });
});
