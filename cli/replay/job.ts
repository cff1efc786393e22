import type { Connection } from "../endpoint.ts";
import type { Input } from "../input/inputs.ts";
import type { Parsing } from "../input/parsing.ts";
import type { Report } from "../send/report.ts";

export interface ReplayOptions extends Connection, Parsing {
  sql?: string;
  stream?: string;
  speed?: number;
  dedupe: boolean;
  maxGroups?: number;
  timezone?: string;
  maxGap?: string;
  json?: boolean;
}

/** What every kind of replay starts from. */
export interface Job {
  inputs: readonly Input[];
  options: ReplayOptions;
  report: Report;
}
