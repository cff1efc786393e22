import { expect, test } from "vitest";
import { hook, notifying, pagerDuty } from "../../support/notifying.ts";
import { hour, minute, second } from "../../support/world.ts";

test("deleting an alert resolves an incident whose own resolve was given up", async () => {
  const world = await notifying([pagerDuty()]);
  await world.minutes({ oslo: 9 });
  world.reply = () => 403;
  await world.minutes({ oslo: 1 });
  world.reply = () => undefined;
  expect([world.incidents(), (await world.status()).abandoned]).toEqual([["site=oslo"], 1]);
  await world.run(world.worker.deleteAlert("a"));
  await world.pass(minute);
  expect(world.incidents()).toEqual([]);
});

test("forgetting a muted group sends its resolve only if people were told that it fired", async () => {
  const world = await notifying([pagerDuty()]);
  const sites = ["firing", "recovered", "untold"];
  await world.minutes({ firing: 9, recovered: 9 });
  for (const site of sites) await world.mute(hour, site);
  await world.minutes({ recovered: 1, untold: 9 });
  for (const site of sites) await world.run(world.worker.forgetGroup("a", site));
  await world.pass(5 * second);
  expect(world.incidents()).toEqual([]);
  await world.pass(hour);
  expect(world.posts).toHaveLength(4);
});

test("a new PagerDuty receiver gets an incident for each firing group, and a muted one's when its mute ends", async () => {
  const world = await notifying([pagerDuty(), hook()]);
  await world.minutes({ oslo: 9, rome: 9, bern: 1 });
  for (const site of ["rome", "bern"]) await world.mute(hour, site);
  await world.minutes({ bern: 9 });
  await world.save([pagerDuty("other"), hook()]);
  await world.pass(minute);
  expect([world.incidents(), world.incidents("other")]).toEqual([[], ["site=oslo"]]);
  for (const object of world.cluster.objects) object.restart();
  await world.pass(hour);
  expect(world.incidents("other")).toEqual(["site=bern", "site=oslo", "site=rome"]);
  const postsTo = (host) => world.posts.filter(({ url }) => url.includes(host)).length;
  expect([postsTo("other"), postsTo("hook"), (await world.status()).undelivered]).toEqual([3, 3, 0]);
});

test("a mute of the whole alert holds what is queued, and that time does not count towards giving it up", async () => {
  const world = await notifying([pagerDuty(), hook(), { format: "slack", url: "http://slack.test/" }], {
    clock: "manual",
  });
  world.reply = () => 503;
  await world.minutes({ oslo: 9, rome: 9 });
  await world.seal(world.now);
  await world.pass(10 * second);
  await world.mute(48 * hour);
  await world.pass(second);
  const before = world.posts.length;
  for (const object of world.cluster.objects) object.restart();
  await world.pass(47 * hour);
  expect(world.posts).toHaveLength(before);
  await world.pass(hour + minute);
  expect(await world.status()).toMatchObject({ undelivered: 6, abandoned: 0 });
  world.reply = () => undefined;
  await world.pass(11 * minute);
  expect([world.incidents(), (await world.status()).undelivered]).toEqual([["site=oslo", "site=rome"], 0]);
});

test("turning to another query ends the mutes of groups, but not that of the whole alert", async () => {
  const world = await notifying([pagerDuty()]);
  await world.minutes({ oslo: 9 });
  await world.mute(24 * hour, "oslo");
  await world.mute(hour);
  await world.query("rooms", "SELECT room, AVG(v) AS mean FROM s GROUP BY room WINDOW 1m");
  await world.save([pagerDuty()], { query: "rooms" });
  expect([(await world.status()).muted, world.incidents()]).toMatchObject([[{ group: null }], ["site=oslo"]]);
  await world.pass(hour + minute);
  expect(world.incidents()).toEqual([]);
});
