import { type Command, Option } from "commander";
import { finishGroup, startGroup } from "./group.ts";
import { checkedName, duration, wholeNumber } from "./options.ts";

const examples = {
  list: ["list"],
  show: ["warm"],
  put: [
    'put warm --query rooms --when "mean > -15" --for 5m --webhook https://example.com/hook',
    "put quiet --stream fridge --silent 15m",
  ],
  watch: ["watch warm"],
  delete: ["delete quiet"],
};

export function defineAlerts(program: Command): void {
  const actions = () => import("../actions/alerts.ts");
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
    .option("--webhook <url>", "post each change here")
    .option("--secret <secret>", "sign with this: whsec_ and a key in base64 (default: the alert's own, or a new one)")
    .action(async (name, options) => (await actions()).putAlert(name, options));
  named("watch")
    .description("print each firing and resolution as it comes")
    .option("--count <number>", "stop after this many", wholeNumber(1))
    .action(async (name, options) => (await import("../actions/watch.ts")).watchAlert(name, options));
  named("delete")
    .description("delete an alert")
    .action(async (name, options) => (await actions()).deleteAlert(name, options));

  finishGroup(alerts, examples);
}
