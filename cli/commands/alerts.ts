import { type Command, Option } from "commander";
import { finishGroup, startGroup } from "./group.ts";
import { checkedName, duration, wholeNumber } from "./options.ts";

const examples = {
  list: ["list"],
  show: ["warm"],
  put: [
    'put warm --query rooms --when "mean > -15" --for 5m --webhook https://example.com/hook',
    "put quiet --stream fridge --silent 15m",
    'put quiet --stream fridge --silent 15m --ntfy https://ntfy.sh/my-topic --header "Priority: high"',
  ],
  test: ["test warm"],
  history: ["history warm --limit 20"],
  watch: ["watch warm"],
  delete: ["delete quiet"],
};

export function defineAlerts(program: Command): void {
  const actions = () => import("../actions/alerts.ts");
  const notifications = () => import("../actions/notifications.ts");
  const repeated = (value: string, earlier: string[] = []) => [...earlier, value];
  const alerts = program
    .command("alerts")
    .description("list, create, follow and delete alerts on results and on silent sensors");
  const named = startGroup(alerts, {
    noun: "alert",
    descriptions: {
      list: "list the alerts, how many groups fire, and the last delivery",
      show: "show an alert with the groups that fire",
    },
    show: async (name, options) => (await actions()).showAlert(name, options),
  });
  const onSilence = (flags: string, description: string, parse: (text: string) => string) =>
    new Option(flags, description).argParser(parse).conflicts(["query", "when", "for", "missing"]);

  named("put")
    .description("create an alert, or replace all of it but its secret")
    .option("--query <name>", "judge this query's closed results", checkedName)
    .option("--when <condition>", "a group fires while this holds for its row")
    .option("--for <duration>", "only once it has held this long, in window time", duration)
    .addOption(new Option("--missing <action>", "for a group that is absent or NULL").choices(["keep", "resolve"]))
    .addOption(onSilence("--stream <name>", "judge this stream's sources instead", checkedName))
    .addOption(onSilence("--silent <duration>", "a source fires after this long with no accepted reading", duration))
    .option("--webhook <url>", "post each change here, as signed JSON", repeated)
    .option("--slack <url>", "tell this incoming webhook of Slack's", repeated)
    .option("--discord <url>", "tell this webhook of Discord's", repeated)
    .option("--ntfy <url>", "tell this ntfy topic", repeated)
    .option("--pagerduty <key>", "open and resolve incidents with this integration key", repeated)
    .option("--header <header>", 'send "Name: value" to the one receiver that those flags give', repeated)
    .option("--template <text>", "word that receiver's messages by this Mustache template")
    .option("--notify <json>", "further receivers, as the JSON list that the API takes")
    .option("--secret <secret>", "sign with this: whsec_ and a key in base64 (default: the alert's own, or a new one)")
    .action(async (name, options) => (await actions()).putAlert(name, options));
  named("test")
    .description("send a test message to each receiver, and fail if one does not take it")
    .action(async (name, options) => (await notifications()).testAlert(name, options));
  named("history")
    .description("list an alert's changes, newest first, with their deliveries")
    .option("--limit <number>", "list this many at most", wholeNumber(1), 100)
    .action(async (name, options) => (await notifications()).showHistory(name, options));
  named("watch")
    .description("print each firing and resolution as it comes")
    .option("--count <number>", "stop after this many", wholeNumber(1))
    .action(async (name, options) => (await import("../actions/watch.ts")).watchAlert(name, options));
  named("delete")
    .description("delete an alert")
    .action(async (name, options) => (await actions()).deleteAlert(name, options));

  finishGroup(alerts, examples);
}
