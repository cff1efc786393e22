import { randomUUID } from "node:crypto";
import type { DecodeOptions } from "../../core/formats/types.ts";
import type { Region } from "../../core/protocol/regions.ts";
import type { ParseSettings } from "../../core/protocol/settings.ts";

const settingNames = [
  "sourceField",
  "timeField",
  "inputTimezone",
  "dateOrder",
  "columns",
  "delimiter",
  "decimal",
] as const;

/** How to read the input. The keys are those of the flags and of the URL parameters. */
export interface Parsing extends ParseSettings {
  precision?: DecodeOptions["precision"];
  source?: string;
  region?: Region;
  tag?: [name: string, value: string][];
}

/** A stream as the server describes it; a setting that is `null` follows a rule. */
export interface StreamDescription {
  settings: { [Name in keyof ParseSettings]: ParseSettings[Name] | null } & { clock: "wall" | "manual" };
  fields: { name: string; types: string[] }[];
}

/** The flags over the stream's own settings, so that a file is cut by the same rules by which it will be read. */
export function withSettings(flags: Parsing, stream: StreamDescription | undefined): Parsing {
  const entries = settingNames.map((name) => [name, flags[name] ?? stream?.settings[name] ?? undefined]);
  return { ...flags, ...Object.fromEntries(entries) };
}

export function parametersOf(parsing: Parsing): URLSearchParams {
  const parameters = new URLSearchParams();
  for (const name of [...settingNames, "precision", "source", "region"] as const) {
    if (parsing[name] !== undefined) parameters.set(name, String(parsing[name]));
  }
  for (const [name, value] of parsing.tag ?? []) parameters.set(`tag.${name}`, value);
  return parameters;
}

export function decodeOptionsOf(parsing: Parsing, contentType: string): DecodeOptions {
  return { ...parsing, tags: parsing.tag, contentType, nowMs: Date.now(), requestKey: randomUUID(), dedupe: true };
}
