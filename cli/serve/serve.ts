import { resolve } from "node:path";
import { Api } from "../api.ts";
import { checkToken } from "../endpoint.ts";
import { interruption, untilInterrupted } from "../interruption.ts";
import { print, printJson } from "../output/terminal.ts";
import { tokenPath } from "../token-file.ts";
import { bannerLines, type Serving } from "./banner.ts";
import { feedDemo, isDemoInfoLog, prepareDemo } from "./demo/demo.ts";
import { launchServer } from "./launch.ts";

interface ServeOptions {
  port: number;
  data: string;
  demo?: boolean;
  wan?: boolean;
  json?: boolean;
}

export function serve({ port, data: givenData, demo = false, wan = false, json }: ServeOptions): Promise<void> {
  return untilInterrupted(async () => {
    const data = resolve(givenData);
    const givenToken = process.env.BRIDGENET_TOKEN?.trim() || undefined;
    if (givenToken) checkToken(givenToken);
    const request = { port, dataDirectory: data, token: givenToken, wan };
    const server = await launchServer(request, interruption, demo ? isDemoInfoLog : undefined);
    try {
      const { url, token, workerdPid } = server;
      const api = new Api(server);
      if (demo) await Promise.race([server.ended, prepareDemo(api)]);
      const tokenFile = givenToken ? null : tokenPath(data);
      const serving: Serving = { url, token, tokenFile, data, demo, wan, pid: process.pid, workerdPid };
      await (json ? printJson([serving]) : print(bannerLines(serving)));
      await Promise.race([server.ended, ...(demo ? [feedDemo(api, interruption)] : [])]);
    } finally {
      await server.stop();
    }
  });
}
