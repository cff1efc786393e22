import { type Command, InvalidArgumentError, Option } from "commander";
import { finishGroup, startGroup } from "./group.ts";
import { checkedName, duration, timeHelp, wholeNumber } from "./options.ts";

const examples = {
  list: ["list"],
  show: ["warm"],
  put: [
    'put warm --query rooms --when "mean > -15" --for 5m --webhook https://example.com/hook',
    "put quiet --stream fridge --silent 15m",
    'put quiet --stream fridge --silent 15m --ntfy https://ntfy.sh/my-topic --header "Priority: high"',
  ],
  preview: ['preview warm --from -7d --when "mean > -12"', "preview quiet --stream fridge --silent 15m --from -1d"],
  mute: ["mute warm --for 2h", "mute warm --for 1d --group site=oslo"],
  unmute: ["unmute warm"],
  forget: ["forget warm --group site=oslo"],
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

  withRuleOptions(named("put"))
    .description("create an alert, or replace all of it but its secret")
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
  withRuleOptions(named("preview"))
    .description("list what an alert would have told, with any changes to its rule, or what a new rule would have")
    .option("--from <time>", `only from then on: ${timeHelp}`)
    .option("--to <time>", "only before then")
    .action(async (name, options) => (await actions()).previewAlert(name, options));
  withGroupOption(named("mute"))
    .description("tell nobody of an alert, or of a group, for a time")
    .requiredOption("--for <duration>", "for how long", duration)
    .action(async (name, options) => (await actions()).muteAlert(name, options.for, options));
  withGroupOption(named("unmute"))
    .description("end a mute, and tell what is still different")
    .action(async (name, options) => (await actions()).muteAlert(name, "0s", options));
  withGroupOption(named("forget"))
    .description("resolve a group, and forget it until it has new readings")
    .action(async (name, options) => (await actions()).forgetGroup(name, options));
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

function withRuleOptions(command: Command): Command {
  const onSilence = (flags: string, description: string, parse = (text: string) => text) =>
    new Option(flags, description).argParser(parse).conflicts(["query", "when", "clear", "for", "missing"]);
  return command
    .option("--query <name>", "judge this query's closed results", checkedName)
    .option("--when <condition>", "a group fires while this holds for its row")
    .option("--clear <condition>", "and resolves only once this holds")
    .option("--for <duration>", "only once it has held this long, in window time", duration)
    .addOption(new Option("--missing <action>", "for a group that is absent or NULL").choices(["keep", "resolve"]))
    .addOption(onSilence("--stream <name>", "judge this stream's sources instead", checkedName))
    .addOption(onSilence("--silent <duration>", "a source fires after this long with no accepted reading", duration))
    .addOption(onSilence("--where <condition>", "only the sources whose newest reading meets this"))
    .option("--repeat <duration>", "tell again this often while a group fires", duration);
}

function withGroupOption(command: Command): Command {
  const addColumn = (text: string, group: Record<string, string> = {}) => {
    const equals = text.indexOf("=");
    if (equals < 1) throw new InvalidArgumentError("It must be a column and its value, such as site=oslo.");
    return { ...group, [text.slice(0, equals)]: text.slice(equals + 1) };
  };
  return command.option("--group <column=value>", "the group; repeat it for each column", addColumn);
}
