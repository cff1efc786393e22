import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { receiverWarnings, whyReceiverRefused } from "../../../core/notify/checks.ts";
import { escapeAnyChat } from "../../../core/notify/escape.ts";
import { addressOf, chatBody, triggerBody, webhookBody } from "../../../core/notify/formats.ts";
import { Template } from "../../../core/notify/template.ts";
import { whyTemplateRefused } from "../../../core/notify/template-checks.ts";
import { addToBurst, emptyBurst } from "../../../core/notify/wording.ts";
import { routingKey, Service } from "../../support/services.ts";

const time = "2026-01-01T00:00:00.000Z";
const changeOf = (group, more = {}) => ({
  type: "alert",
  alert: "warm",
  state: "firing",
  group,
  row: { ...group, mean: -12.5 },
  since: time,
  time,
  ...more,
});
const oslo = changeOf({ site: "oslo" });

/** The text that a service takes of these changes. */
function told(format, changes, source?) {
  const template = source && new Template(source);
  const receiver = { format, url: "http://receiver.test/topic", routingKey };
  const body =
    format === "pagerduty"
      ? triggerBody(receiver, "key", changes[0], template)
      : chatBody(format, changes.reduce(addToBurst, emptyBurst()), template);
  const service = new Service(format);
  service.answer({ ...addressOf(receiver), body }, 0);
  expect(service.refusals).toEqual([]);
  return service.texts[0];
}

describe.each(["slack", "discord", "ntfy", "pagerduty"])("%s", (format) => {
  test.each([
    [{}, `warm firing for site=oslo since ${time}: mean=-12.5`],
    [{ state: "resolved", row: null }, `warm resolved for site=oslo at ${time}`],
    [{ late: true, complete: false }, /^warm firing .*\(found late; readings may be missing\)$/],
    [{ past: true }, /^warm fired earlier .*its state has not changed\)$/],
    [{ repeat: true }, /^warm still firing .*\(reminder\)$/],
    [{ test: true }, /^Test: warm firing/],
  ])("words %j", (marks, expected) => {
    expect(told(format, [{ ...oslo, ...marks }])).toEqual(expected.source ? expect.stringMatching(expected) : expected);
  });

  test("cuts to size, and keeps the marks", () => {
    const wide = Object.fromEntries(Array.from({ length: 256 }, (_, index) => [index, "€😀&".repeat(2000)]));
    const change = changeOf(wide, { late: true });
    expect(told(format, [change])).toMatch(/… \(found late\)$/);
    expect(told(format, [change, change]).isWellFormed()).toBe(true);
  });

  test.each([undefined, "{{group}} {{#row}}{{.}}{{/row}} {{summary}}"])(
    "a reading's text is inert in %s",
    (template) => {
      const text =
        "<!channel> <@1> @everyone #general *b* _i_ ~s~ `c` [a](https://a.example) www.a.example\r\nTitle: x\u202e";
      const message = told(format, [changeOf({ [text]: text })], template);
      expect(message).toContain("everyone");
      expect(message).not.toMatch(/[\r\n\u202e]|[@#]\w|:\/\/|\.example/);
      if (format === "slack") expect(message).not.toMatch(/[<>*_~`]/);
      if (format === "discord") expect(message.replace(/\\./g, "")).not.toMatch(/[<>*_~`[\]]/);
    },
  );
});

test("a burst is counted whole, and listed as far as there is room", () => {
  const changes = Array.from({ length: 1500 }, (_, site) => changeOf({ site }, site < 2 && { state: "resolved" }));
  const lines = told("discord", changes, "**{{group.site}}** {{state}}").split("\n");
  expect(lines.slice(0, 2)).toEqual(["warm: 1,498 firing, 2 resolved", "**2** firing"]);
  expect([lines.length, lines.at(-1)]).toEqual([22, "… and 1,480 more"]);
});

test("a burst lists each group's newest change, firing first", () => {
  const changes = [
    changeOf({ site: "a" }, { state: "resolved" }),
    changeOf({ site: "b" }),
    changeOf({ site: "b" }, { state: "resolved" }),
    changeOf({ site: "b" }, { past: true }),
    changeOf({ site: "a" }),
    changeOf({ site: "a" }, { repeat: true }),
  ];
  expect(told("ntfy", changes, "{{group.site}} {{state}}").split("\n")).toEqual([
    "warm: 2 firing, 1 still firing, 1 fired earlier, 2 resolved",
    "a firing",
    "b firing (in earlier windows; its state has not changed)",
    "b resolved",
  ]);
});

describe("a template", () => {
  test("for a webhook makes the same JSON structure of any value", () => {
    const template = new Template(
      '{"text": "a \\"{{group.site}}\\"", "site": "{{group.site}}", "value": {{row.v}}, "none": {{row.none}}}',
    );
    fc.assert(
      fc.property(fc.string({ unit: fc.constantFrom(...'"\\\n{},:a\u2028') }), fc.jsonValue(), (site, v) => {
        const body = webhookBody(changeOf({ site }, { row: { v } }), template);
        const [text, exact, value] = [`a "${escapeAnyChat(site)}"`, site, v].map((each) => JSON.stringify(each));
        expect(body).toBe(`{"text": ${text}, "site": ${exact}, "value": ${value}, "none": null}`);
      }),
    );
  });

  test.each([
    '"{{summary}}"',
    "{{summary}}",
    '"! {{summary}}"',
    '"{{group.site}} is warm"',
    '"at {{group.site}}"',
    '"{{group.site}}{{group.site}}"',
    '"{{group}}"',
  ])("for a webhook makes a reading's text inert in %s", (source) => {
    const site = "<!channel> <users/all> @all &commat;all *b* [a](https://a.example)\n# x";
    const { text } = JSON.parse(webhookBody(changeOf({ site }), new Template(`{"text": ${source}}`)));
    expect(text).toContain("‹!channel›");
    expect(text).not.toMatch(/[<>*[\]\n]|[@&]\w|:\/\/|\u200b{2}/);
  });

  test("percent-encodes a value for a link", () => {
    const change = changeOf({ site: "a.b/é >|_" });
    const [link, expected] = ["https://a.test/{{encoded.group.site}}", "https://a.test/a%2Eb%2F%C3%A9%20%3E%7C%5F"];
    expect(told("slack", [change], `<${link}|open>`)).toBe(`<${expected}|open>`);
    expect(webhookBody(change, new Template(`"${link}"`))).toBe(`"${expected}"`);
  });

  test("has sections, and finds a column whose name has a dot", () => {
    const source =
      "{{#firing}}up{{/firing}}{{^resolved}}!{{/resolved}}{{#row.list}} {{.}}/{{alert}}{{/row.list}} {{row.a.n}}";
    expect(told("ntfy", [changeOf({ list: [1, 2], "a.n": 3 })], source)).toBe("up! 1/warm 2/warm 3");
  });

  test("reaches no prototype", () => {
    const source = "[{{group.constructor}}{{row.__proto__}}{{alert.length}}{{#group}}{{toString}}{{/group}}]";
    expect(told("ntfy", [oslo], source)).toBe("[]");
  });

  test("that takes too long, makes too much or makes no JSON gives way to the usual message", () => {
    const change = changeOf({ site: "oslo" }, { row: { list: Array(1000).fill(1) } });
    const nested = `x${"{{#row.list}}".repeat(8)}${"{{/row.list}}".repeat(8)}`;
    for (const source of [nested, `{{#row.list}}${"x".repeat(100)}{{/row.list}}`])
      expect(told("slack", [change], source)).toBe(told("slack", [change]));
    expect(webhookBody(change, new Template("[{{#row.list}}{{.}},{{/row.list}}]"))).toBe(JSON.stringify(change));
  });
});

test.each([
  [{ url: "ftp://a.test/SECRET" }, "url must be an http or https URL"],
  [{ url: "https://me:SECRET@a.test/" }, "no user or password"],
  [{ headers: { "Authorization: SECRET": "" } }, "headers has a name with"],
  [{ headers: { Key: "SECRET\r\nOther: 1" } }, "value for Key"],
  [{ headers: { Key: "SECRET", key: "SECRET" } }, "key twice"],
  [{ headers: { Key: "SECRET".repeat(1000) } }, "at most 4096"],
  [{ headers: { "Webhook-Id": "SECRET" } }, "cannot set Webhook-Id"],
  [{ headers: { "Content-Type": "text/SECRET" } }, "anything but application/json"],
  [{ routingKey: "SECRET" }, "only for the format"],
  [{ format: "pagerduty", routingKey: "SECRET" }, "32 letters and digits"],
  [{ format: "ntfy", url: "https://a.test" }, "topic"],
  [{ format: "ntfy", url: "https://a.test/SECRET?md=1" }, "Markdown"],
])("receiver %# is refused, and its secret is not quoted", (entry, reason) => {
  const refusal = whyReceiverRefused({ format: "webhook", url: "https://a.test/SECRET", ...entry });
  expect(refusal).toContain(reason);
  expect(refusal).not.toContain("SECRET");
});

const columns = { group: ["site"], row: ["site", "mean", "a.n", "top"], lists: ["top"] };

test.each([
  ["{{#row}}", 'Unclosed section "row"'],
  ["{{> other}}", "partial"],
  ["{{#row}}{{{site}}}{{/row}}", "unescaped"],
  ["{{sate}}", "unknown name at character 1"],
  ["{{#firing}}{{sumary}}{{/firing}}", "Did you mean summary?"],
  ["{{row.maen}}", "Did you mean row.mean?"],
  ["{{encoded.row.maen}}", "Did you mean row.mean?"],
  ["{{#row}}{{maen}}{{/row}}", "Did you mean mean?"],
  ["{{^row}}{{mean}}{{/row}}", "Did you mean row.mean?"],
  ["{{group.mean}}", "The names are"],
  ["{{#row}}".repeat(9) + "{{/row}}".repeat(9), "nests more than 8"],
  ["{{alert}} fired", "must make JSON"],
  ['"\\{{alert}}"', "must make JSON"],
  ['{"a": {{#firing}}1{{/firing}}}', "a change that is resolved"],
  ['{"a": 1{{#row.mean}} "b": {{.}}{{/row.mean}}}', "a change that is firing"],
  ["[{{#row}}1{{^mean}},{{/mean}}{{/row}}]", "firing with no mean"],
  ["[{{#late}}1,{{/late}}{{#past}}2{{/past}}]", 'marked "late"'],
])("the template %s is refused", (source, reason) => {
  expect(whyTemplateRefused(source, "webhook", columns)).toContain(reason);
});

test("a template may name any column, mark, or key of a list's items", () => {
  const source = '"{{row.a.n}}{{#row}}{{encoded.site}}{{#top}}{{value}}{{/top}}{{/row}}{{#late}}{{complete}}{{/late}}"';
  expect(whyTemplateRefused(source, "webhook", columns)).toBeUndefined();
});

test.each(["application/json", "Application/JSON; charset=UTF-8", "[hidden]"])("Content-Type may be %s", (type) => {
  expect(whyReceiverRefused({ format: "slack", url: "https://a.test/", headers: { "Content-Type": type } })).toBe(
    undefined,
  );
});

test("a bare IP address gets a warning, unless it is loopback", () => {
  const hosts = ["192.0.2.1", "[2001:db8::1]", "127.0.0.1:80", "[::1]", "1.example"];
  expect(hosts.map((host) => receiverWarnings([{ url: `http://${host}/` }]).length)).toEqual([1, 1, 0, 0, 0]);
});
