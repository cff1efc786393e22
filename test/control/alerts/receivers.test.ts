import { expect, test } from "vitest";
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
