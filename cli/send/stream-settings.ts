import { BridgenetError, type Receipt, type StreamDetails } from "../../client/index.ts";
import { repeatsLine } from "../../core/formats/repeats-line.ts";
import { type Api, ifExists } from "../api.ts";
import { type Parsing, withSettings } from "../input/parsing.ts";

/** The stream, if it exists and the token may see it, and how to read the files that go to it. */
export async function lookUpStream(
  api: Api,
  stream: string,
  flags: Parsing,
): Promise<{ found?: StreamDetails; parsing: Parsing; dedupe: boolean }> {
  try {
    const found = await api.streams.get(stream);
    return { found, parsing: withSettings(flags, found), dedupe: found.settings.dedupe ?? true };
  } catch (error) {
    if (!(error instanceof BridgenetError && (error.status === 403 || error.status === 404))) throw error;
    const settings = error.status === 403 ? await ifExists(askForParsing(api, stream, flags)) : undefined;
    return { parsing: withSettings(flags, settings && { settings }), dedupe: settings?.dedupe ?? true };
  }
}

/** A token that may only write cannot get the stream's settings, so a request with no readings asks for them. */
export async function askForParsing(
  api: Api,
  stream: string,
  { region }: Parsing,
): Promise<NonNullable<Receipt["parsing"]>> {
  return (await api.send(stream, `${repeatsLine([])}[]`, { region })).parsing!;
}
