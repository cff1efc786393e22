import type { Counts, Duration, Region, Row } from "./data.ts";

export interface ParseSettings {
  sourceField?: string;
  timeField?: string | false;
  inputTimezone?: string;
  dateOrder?: "dmy" | "mdy" | "ymd";
  columns?: string[];
  delimiter?: string;
  decimal?: "." | ",";
}

interface Tuning {
  wait: Duration;
  lateness: Duration;
  clock: "wall" | "manual";
  epoch: Duration;
  dedupe: boolean;
  retention: Duration;
  maxGroups: number;
  cellCapacity: number;
  replicas: number;
  replicaPlacement: "near" | "far";
  placement: "delay" | "load";
}

type Nullable<Keys> = { [Key in keyof Keys]-?: Exclude<Keys[Key], undefined> | null };

/** Null where the default is a rule and not a value. */
export type Settings = Tuning & Nullable<ParseSettings & { region: Region }>;

/** Keys that are left out stay as they are, and null restores a default. */
export type SettingsChange = Partial<Nullable<Settings>>;

export interface Stream {
  name: string;
  createdAt: string;
  settings: Settings;
  /** Time that is sealed or forgotten. */
  lateBefore: string | null;
  queries: string[];
}

export interface StreamDetails extends Stream {
  counters: Counts & { lost: number };
  fields: { name: string; types: string[] }[];
  warnings: string[];
  refused: { time: string; status: number; code: string; message: string }[];
}

export interface Source {
  id: string;
  lastSeen: string | null;
  lastReading: Row | null;
  counts: Counts;
  lastProblem: { time: string; code: string; message: string } | null;
  cell: string;
}

export interface Tree {
  rendezvous: { id: string; region: Region; term: number; replicas: { id: string; region: Region; inSync: boolean }[] };
  cells: {
    id: string;
    parent: string;
    region: Region;
    kind: "leaf" | "inner";
    /** A share of its capacity; null if the cell did not answer. */
    load: number | null;
    slots: number;
    replicas: { id: string; region: Region }[];
    deposed: boolean;
    overload: string | null;
  }[];
  events: { time: string; type: "split" | "merge" | "migrate" | "failover"; cell: string; reason: string }[];
}
