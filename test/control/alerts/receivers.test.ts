import { expect, test } from "vitest";
import { destinationsOf } from "../../../control/alerts/receivers.ts";
import { hook, notifying } from "../../support/notifying.ts";

test("a template is checked against its rule's columns, which its test message has", async () => {
  const world = await notifying([hook({ template: '{"text": "{{group.site}} is at {{row.mean}}"}' })]);
  await world.run(world.worker.testAlert("a"));
  expect(world.posts).toMatchObject([{ body: '{"text": "test is at test"}' }]);
  await expect(world.save([hook({ template: "{{row.maen}}" })])).rejects.toMatchObject({
    status: 400,
    message: "notify entry 1: template has an unknown name at character 1: row.maen. Did you mean row.mean?",
  });
  const onSilence = { stream: "s", silent: "1h", notify: [hook({ template: "{{row.lastseen}}" })] };
  await expect(world.put(onSilence)).rejects.toThrow("Did you mean row.lastSeen?");
});

test("a hidden `webhook` that is sent back beside a changed `notify` adds no receiver", () => {
  const saved = destinationsOf({ notify: [hook()] }, null, "seed");
  const notify = [{ ...saved.notify[0], url: "http://new.test/path" }];
  expect(destinationsOf({ webhook: "http://hook.test/[hidden]", notify }, saved, "other").notify).toEqual(notify);
});

test("entries may share a URL if they differ otherwise, and each keeps its queue", () => {
  const notify = [hook(), hook({ template: "{}" }), hook({ headers: { Key: "1" } })];
  const saved = destinationsOf({ notify }, null, "seed");
  expect(destinationsOf({ notify: notify.toReversed() }, saved, "other").notify).toEqual(saved.notify.toReversed());
  expect(() => destinationsOf({ notify: [...notify, hook({ headers: { key: "1" } })] }, null, "seed")).toThrow(
    "entry 4 is the same as an earlier one",
  );
});
