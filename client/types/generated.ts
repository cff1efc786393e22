// Generated from the server's OpenAPI document by `npm run client-types`. Do not edit.

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

export type PlanStep =
  | {
      /**
       * Where it runs now; null if it did not answer.
       */
      region: ("wnam" | "enam" | "weur" | "eeur" | "apac" | "oc" | "sam" | "afr" | "me") | null;
      kind: "stream";
      name: string;
      pane: string;
    }
  | {
      /**
       * Where it runs now; null if it did not answer.
       */
      region: ("wnam" | "enam" | "weur" | "eeur" | "apac" | "oc" | "sam" | "afr" | "me") | null;
      kind: "query";
      name: string;
      filter: string | null;
      rate: number;
      through: string | null;
    }
  | {
      /**
       * Where it runs now; null if it did not answer.
       */
      region: ("wnam" | "enam" | "weur" | "eeur" | "apac" | "oc" | "sam" | "afr" | "me") | null;
      kind: "join";
      of: string[];
      rate: number;
      through: string | null;
      readers: number | null;
      inputs: PlanStep[];
    };

export interface Schemas {
  Counts?: Counts;
  Outcome?: Outcome;
  Result?: Result;
  SettingsChange?: SettingsChange;
  Stream?: Stream;
  StreamDetail?: StreamDetail;
  Source?: Source;
  Tree?: Tree;
  Query?: Query;
  QueryDetail?: QueryDetail;
  Explanation?: Explanation;
  AlertRule?:
    | {
        /**
         * It must be a name: 1 to 64 letters, digits, _, . and -, not starting with . or -.
         */
        query: string;
        when: string;
        /**
         * It must be a duration such as "30s" or "5m", from "0s" to "36500d".
         */
        for?: string | null;
        missing?: "keep" | "resolve" | null;
        /**
         * It must be an http or https URL of at most 4096 characters, with no user or password.
         */
        webhook?: string | null;
        /**
         * It must be "whsec_" and a key in base64.
         */
        secret?: string | null;
      }
    | {
        /**
         * It must be a name: 1 to 64 letters, digits, _, . and -, not starting with . or -.
         */
        stream: string;
        /**
         * It must be a duration such as "30s" or "5m", from "100ms" to "36500d".
         */
        silent: string;
        /**
         * It must be an http or https URL of at most 4096 characters, with no user or password.
         */
        webhook?: string | null;
        /**
         * It must be "whsec_" and a key in base64.
         */
        secret?: string | null;
      };
  Alert?:
    | {
        name: string;
        webhook: string | null;
        createdAt: string;
        query: string;
        when: string;
        for: string;
        missing: "keep" | "resolve";
      }
    | {
        name: string;
        webhook: string | null;
        createdAt: string;
        stream: string;
        silent: string;
      };
  AlertDetail?:
    | {
        name: string;
        webhook: string | null;
        createdAt: string;
        query: string;
        when: string;
        for: string;
        missing: "keep" | "resolve";
        firing: Record<string, Json>[];
        firingCount: number;
        pendingCount: number;
        /**
         * It skips some groups: it holds as many as it can, or its query's last result had no room for all.
         */
        overflow: boolean;
        /**
         * It evaluates nothing, since its query has been stopped.
         */
        stopped: boolean;
        undelivered: number;
        abandoned: number;
        lastDelivery: {
          id: string;
          time: string;
          ok: boolean;
          status: number | null;
          error: string | null;
        } | null;
      }
    | {
        name: string;
        webhook: string | null;
        createdAt: string;
        stream: string;
        silent: string;
        firing: Record<string, Json>[];
        firingCount: number;
        pendingCount: number;
        /**
         * It skips some groups: it holds as many as it can, or its query's last result had no room for all.
         */
        overflow: boolean;
        /**
         * It evaluates nothing, since its query has been stopped.
         */
        stopped: boolean;
        undelivered: number;
        abandoned: number;
        lastDelivery: {
          id: string;
          time: string;
          ok: boolean;
          status: number | null;
          error: string | null;
        } | null;
      };
  Grant?: Grant;
  Token?: Token;
  Usage?: Usage;
}
export interface Counts {
  accepted: number;
  /**
   * Accepted before, perhaps by an earlier try of the same request.
   */
  duplicate: number;
  late: number;
  rejected: number;
}
export interface Outcome {
  accepted: number;
  /**
   * Accepted before, perhaps by an earlier try of the same request.
   */
  duplicate: number;
  late: number;
  rejected: number;
  /**
   * The first 100.
   */
  problems: Problem[];
  warnings?: string[];
  /**
   * For a body that starts with a #bridgenet-repeats line: the stream's settings for reading bodies.
   */
  parsing?: ParseSettings & {
    dedupe: boolean;
    forcedSource?: string;
  };
}
/**
 * Why one reading of a request did not count.
 */
export interface Problem {
  /**
   * The reading's position in the request, from 0.
   */
  index: number;
  /**
   * The line on which it starts, from 1.
   */
  line: number;
  code: string;
  source?: string;
  message: string;
}
export interface ParseSettings {
  /**
   * It must be the name of a field.
   */
  sourceField?: string;
  timeField?: string | false;
  /**
   * It must be an IANA time zone such as "Europe/Oslo".
   */
  inputTimezone?: string;
  dateOrder?: "dmy" | "mdy" | "ymd";
  /**
   * @minItems 1
   * @maxItems 2000
   *
   * Items: It must be a list of column names.
   */
  columns?: string[];
  /**
   * It must be one character, and not a letter, digit, quote or line break.
   */
  delimiter?: string;
  decimal?: "." | ",";
}
export interface Result {
  query: string;
  version: number;
  start: string;
  end: string;
  closed: boolean;
  /**
   * False while a cell is known to be missing.
   */
  complete: boolean;
  /**
   * 0 while the window is open.
   */
  revision: number;
  /**
   * Null for a token that sees only some of the rows.
   */
  readingCount: number | null;
  /**
   * Such as started_midway, overflow, failover, truncated, list_cut and stopped.
   */
  flags: string[];
  rows: Record<string, Json>[];
  other?: Record<string, Json> & {
    [k: string]: unknown;
  };
}
/**
 * Keys that are left out stay as they are, and null restores a default.
 */
export interface SettingsChange {
  /**
   * It must be a duration such as "30s" or "5m", from "0s" to "365d".
   */
  wait?: string | null;
  /**
   * It must be a duration such as "30s" or "5m", from "0s" to "36500d".
   */
  lateness?: string | null;
  clock?: "wall" | "manual" | null;
  /**
   * It must be a duration such as "30s" or "5m", from "100ms" to "1d".
   */
  epoch?: string | null;
  /**
   * It must be the name of a field.
   */
  sourceField?: string | null;
  timeField?: string | false | null;
  /**
   * It must be an IANA time zone such as "Europe/Oslo".
   */
  inputTimezone?: string | null;
  dateOrder?: "dmy" | "mdy" | "ymd" | null;
  /**
   * @minItems 1
   * @maxItems 2000
   */
  columns?: string[] | null;
  /**
   * It must be one character, and not a letter, digit, quote or line break.
   */
  delimiter?: string | null;
  decimal?: "." | "," | null;
  dedupe?: boolean | null;
  region?: "wnam" | "enam" | "weur" | "eeur" | "apac" | "oc" | "sam" | "afr" | "me" | null;
  /**
   * It must be a duration such as "30s" or "5m", from "1ms" to "36500d".
   */
  retention?: string | null;
  maxGroups?: number | null;
  cellCapacity?: number | null;
  replicas?: number | null;
  replicaPlacement?: "near" | "far" | null;
  placement?: "delay" | "load" | null;
}
export interface Stream {
  name: string;
  createdAt: string;
  settings: Settings;
  /**
   * Time that is sealed or forgotten.
   */
  lateBefore: string | null;
  queries: string[];
}
/**
 * Null where the default is a rule and not a value.
 */
export interface Settings {
  /**
   * It must be a duration such as "30s" or "5m", from "0s" to "365d".
   */
  wait: string;
  /**
   * It must be a duration such as "30s" or "5m", from "0s" to "36500d".
   */
  lateness: string;
  clock: "wall" | "manual";
  /**
   * It must be a duration such as "30s" or "5m", from "100ms" to "1d".
   */
  epoch: string;
  /**
   * It must be the name of a field.
   */
  sourceField: string | null;
  timeField: string | false | null;
  /**
   * It must be an IANA time zone such as "Europe/Oslo".
   */
  inputTimezone: string | null;
  dateOrder: "dmy" | "mdy" | "ymd" | null;
  /**
   * @minItems 1
   * @maxItems 2000
   */
  columns: string[] | null;
  /**
   * It must be one character, and not a letter, digit, quote or line break.
   */
  delimiter: string | null;
  decimal: "." | "," | null;
  dedupe: boolean;
  region: "wnam" | "enam" | "weur" | "eeur" | "apac" | "oc" | "sam" | "afr" | "me" | null;
  /**
   * It must be a duration such as "30s" or "5m", from "1ms" to "36500d".
   */
  retention: string;
  maxGroups: number;
  cellCapacity: number;
  replicas: number;
  replicaPlacement: "near" | "far";
  placement: "delay" | "load";
}
export interface StreamDetail {
  name: string;
  createdAt: string;
  settings: Settings;
  /**
   * Time that is sealed or forgotten.
   */
  lateBefore: string | null;
  queries: string[];
  counters: {
    accepted: number;
    /**
     * Accepted before, perhaps by an earlier try of the same request.
     */
    duplicate: number;
    late: number;
    rejected: number;
    lost: number;
  };
  fields: {
    name: string;
    types: string[];
  }[];
  warnings: string[];
  refused: {
    time: string;
    status: number;
    code: string;
    message: string;
  }[];
}
export interface Source {
  id: string;
  lastSeen: string | null;
  lastReading: Record<string, Json> | null;
  counts: Counts;
  lastProblem: {
    time: string;
    code: string;
    message: string;
  } | null;
  cell: string;
}
export interface Tree {
  rendezvous: {
    id: string;
    region: "wnam" | "enam" | "weur" | "eeur" | "apac" | "oc" | "sam" | "afr" | "me";
    term: number;
    replicas: {
      id: string;
      region: "wnam" | "enam" | "weur" | "eeur" | "apac" | "oc" | "sam" | "afr" | "me";
      inSync: boolean;
    }[];
  };
  cells: {
    id: string;
    parent: string;
    region: "wnam" | "enam" | "weur" | "eeur" | "apac" | "oc" | "sam" | "afr" | "me";
    kind: "leaf" | "inner";
    /**
     * A share of its capacity; null if it did not answer.
     */
    load: number | null;
    slots: number;
    replicas: {
      id: string;
      region: "wnam" | "enam" | "weur" | "eeur" | "apac" | "oc" | "sam" | "afr" | "me";
    }[];
    deposed: boolean;
    overload: string | null;
  }[];
  events: {
    time: string;
    type: "split" | "merge" | "migrate" | "failover";
    cell: string;
    reason: string;
  }[];
}
export interface Query {
  name: string;
  sql: string;
  version: number;
  /**
   * Null if it reads other queries, which are then its `inputs`.
   */
  stream: string | null;
  inputs: string[];
  createdAt: string;
}
export interface QueryDetail {
  name: string;
  sql: string;
  version: number;
  /**
   * Null if it reads other queries, which are then its `inputs`.
   */
  stream: string | null;
  inputs: string[];
  createdAt: string;
  warnings: string[];
  /**
   * Why it was stopped, if it proved too costly.
   */
  stopped?: string | null;
}
export interface Explanation {
  query: string;
  version: number;
  plan: string;
  cost: number;
  /**
   * Whether the cost rests on results that have been seen.
   */
  measured: boolean;
  placement: {
    region: ("wnam" | "enam" | "weur" | "eeur" | "apac" | "oc" | "sam" | "afr" | "me") | null;
    rates: {
      [k: string]: number;
    };
    moves: {
      time: string;
      from: "wnam" | "enam" | "weur" | "eeur" | "apac" | "oc" | "sam" | "afr" | "me";
      to: "wnam" | "enam" | "weur" | "eeur" | "apac" | "oc" | "sam" | "afr" | "me";
      reason: string;
    }[];
    inputs: PlanStep[];
  };
  considered: number;
  losers: {
    plan: string;
    cost: number;
  }[];
  shared: (
    | {
        kind: "fold";
        with: string[];
      }
    | {
        kind: "join";
        of: string[];
        readers: number;
      }
  )[];
}
/**
 * A scope that is left out grants nothing.
 */
export interface Grant {
  name?: string | null;
  write?: string[] | null;
  read?: string[] | null;
  queries?: string[] | null;
  /**
   * It must be a source's id.
   */
  source?: string | null;
  where?: string | null;
  region?: "wnam" | "enam" | "weur" | "eeur" | "apac" | "oc" | "sam" | "afr" | "me" | null;
  /**
   * It must be a duration such as "30s" or "5m", from "1ms" to "36500d".
   */
  expiresIn?: string | null;
}
export interface Token {
  id: string;
  name: string | null;
  write: string[];
  read: string[];
  queries: string[];
  source: string | null;
  where: string | null;
  region: ("wnam" | "enam" | "weur" | "eeur" | "apac" | "oc" | "sam" | "afr" | "me") | null;
  createdAt: string;
  expiresAt: string | null;
}
export interface Usage {
  streams: {
    /**
     * By UTC date, oldest first.
     */
    days: {
      requests: number;
      rowsWritten: number;
      date: string;
    }[];
    bytesStored: number;
    monthlyEstimate: {
      requests: number;
      rowsWritten: number;
      cost: number;
    };
    /**
     * False if some object did not answer.
     */
    complete: boolean;
    name: string;
  }[];
  /**
   * What serves no one stream. Only the first page has it.
   */
  shared: UsageTotal | null;
  prices: {
    asOf: string;
    currency: string;
    perMillionRequests: number;
    perMillionRowsWritten: number;
    perGigabyteMonth: number;
  };
  notCounted: string[];
  /**
   * The `after` of the next page.
   */
  next: string | null;
}
export interface UsageTotal {
  /**
   * By UTC date, oldest first.
   */
  days: {
    requests: number;
    rowsWritten: number;
    date: string;
  }[];
  bytesStored: number;
  monthlyEstimate: {
    requests: number;
    rowsWritten: number;
    cost: number;
  };
  /**
   * False if some object did not answer.
   */
  complete: boolean;
}
