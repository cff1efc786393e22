import { basename, resolve } from "node:path";
import { hosts } from "../../core/protocol/regions.ts";
import { defaultDataDirectory, defaultUrl } from "../defaults.ts";
import { shellWord } from "../output/text.ts";
import { tokenPath } from "../token-file.ts";
import { demo } from "./demo/demo.ts";

/** What `serve --json` prints. */
export interface Serving {
  url: string;
  token: string;
  /** Null if the token came from the environment. */
  tokenFile: string | null;
  data: string;
  demo: boolean;
  wan: boolean;
  pid: number;
  workerdPid: number;
}

/** What `serve` prints. Its commands must work unchanged in another terminal, without this one's environment. */
export function bannerLines({ url, token, tokenFile, data, demo: hasDemo, wan }: Serving): string[] {
  const curl = [
    ...["curl", "-H", `Authorization: Bearer ${token}`],
    ...["-d", '{"source": "kitchen", "temp": 21.5}', `${url}/v1/streams/home/readings`],
  ];
  const cut = [
    ...["curl", "-X", "PUT", "-H", `Authorization: Bearer ${token}`],
    ...["-d", '{"down": true}', `${url}/dev/regions/weur`],
  ];
  const watch = [
    ...ownCommand(),
    ...["watch", hasDemo ? Object.keys(demo.queries)[0]! : "SELECT * FROM home"],
    ...(url === defaultUrl ? [] : ["--url", url]),
    ...(tokenFile === tokenPath(resolve(defaultDataDirectory)) ? [] : [`--token=${token}`]),
  ];
  const fleet = `${demo.sensorCount} synthetic solar panels (made-up data) in the stream ${demo.stream}`;
  return [
    `bridgenet is serving at ${url}`,
    "",
    `  Data   ${data}`,
    `  Token  ${tokenFile ? `kept in ${tokenFile}` : "from BRIDGENET_TOKEN"}`,
    ...(hasDemo ? [`  Demo   ${fleet}; queries ${Object.keys(demo.queries).join(", ")}`] : []),
    ...(wan ? [`  WAN    on: calls between ${hosts.join(", ")} take as long as the distance would`] : []),
    "",
    "Open the dashboard:",
    `  ${url}/#token=${encodeURIComponent(token)}`,
    "",
    "Send a reading:",
    `  ${curl.map(shellWord).join(" ")}`,
    "",
    "Watch, from this directory:",
    `  ${watch.map(shellWord).join(" ")}`,
    "",
    ...(wan ? ['Cut a region off ("down": false heals it):', `  ${cut.map(shellWord).join(" ")}`, ""] : []),
    "Ctrl-C stops the server.",
  ];
}

/** The command by which the user runs this program. */
function ownCommand(): string[] {
  const { npm_package_name, npm_lifecycle_event = "", npm_command } = process.env;
  if (npm_package_name === "bridgenet" && ["start", "bridgenet"].includes(npm_lifecycle_event)) {
    return ["npm", "run", "-s", "bridgenet", "--"];
  }
  const script = process.argv[1]!;
  if (basename(script) !== "bridgenet") return ["node", script];
  return npm_command ? ["npx", "bridgenet"] : ["bridgenet"];
}
