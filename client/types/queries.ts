import type { Duration, Region, Row } from "./data.ts";

export interface Query {
  name: string;
  sql: string;
  version: number;
  /** Null if it reads other queries, which are then its `inputs`. */
  stream: string | null;
  inputs: string[];
  createdAt: string;
}

export interface QueryDetails extends Query {
  warnings: string[];
  /** Why it was stopped, if it proved too costly. */
  stopped?: string | null;
}

/** One step of a plan, where it runs now. `region` is null if it did not answer. */
export type PlanStep = { region: Region | null } & (
  | { kind: "stream"; name: string; pane: string }
  | { kind: "query"; name: string; filter: string | null; rate: number; through: string | null }
  | { kind: "join"; of: string[]; rate: number; through: string | null; readers: number | null; inputs: PlanStep[] }
);

export interface Explanation {
  query: string;
  version: number;
  plan: string;
  cost: number;
  /** Whether the cost rests on results that have been seen. */
  measured: boolean;
  placement: {
    region: Region | null;
    rates: Partial<Record<Region, number>>;
    moves: { time: string; from: Region; to: Region; reason: string }[];
    inputs: PlanStep[];
  };
  considered: number;
  losers: { plan: string; cost: number }[];
  shared: ({ kind: "fold"; with: string[] } | { kind: "join"; of: string[]; readers: number })[];
}

interface OnResults {
  query: string;
  when: string;
  for?: Duration;
  missing?: "keep" | "resolve";
}

interface OnSilence {
  stream: string;
  silent: Duration;
}

export type AlertRule = (OnResults | OnSilence) & { webhook?: string; secret?: string };

export type Alert = (Required<OnResults> | OnSilence) & { name: string; webhook: string | null; createdAt: string };

export type AlertDetails = Alert & {
  firing: Row[];
  firingCount: number;
  pendingCount: number;
  /** It passes over some groups: it holds as many as it can, or its query's last result had no room for all. */
  overflow: boolean;
  /** It judges nothing, since its query has been stopped. */
  stopped: boolean;
  undelivered: number;
  abandoned: number;
  lastDelivery: { id: string; time: string; ok: boolean; status: number | null; error: string | null } | null;
};
