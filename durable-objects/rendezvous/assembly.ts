import { Partial } from "../../core/folds/partial.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { Flag, Published, Result } from "../../core/protocol/result.ts";
import { formatTime } from "../../core/protocol/time.ts";
import type { Query } from "../../core/windows/query-set.ts";
import type { Panes } from "./panes.ts";

/**
 * Merges a query's panes into windows. Open hopping windows all end in the same few panes, so when asked for them
 * newest first it extends the last window and does not start again. Use one only while the panes stand still.
 */
export class Assembler {
  /** A measure of the merging done so far, in the units of `Partial.weight`. */
  work = 0;
  readonly #query: Query;
  readonly #panes: Panes;
  #last: { start: number; newestPane: number; partial: Partial } | undefined;

  constructor(query: Query, panes: Panes) {
    this.#query = query;
    this.#panes = panes;
  }

  /** Valid until the next call. */
  window(start: number): Partial {
    const { plan, fold, groupsMax } = this.#query;
    const end = start + plan.window.lengthMs;
    const last = this.#last && start <= this.#last.start && this.#last.newestPane < end ? this.#last : undefined;
    const partial = last?.partial ?? Partial.empty([plan], groupsMax);
    const paneStarts = this.#panes.starts(fold, start, Math.min(end, last?.start ?? end));
    for (const paneStart of paneStarts) {
      for (const layer of this.#panes.get(fold, paneStart).layersFor(this.#query)) {
        partial.merge(layer);
        this.work += layer.weight;
      }
    }
    const newestPane = Math.max(last?.newestPane ?? start, paneStarts.at(-1) ?? start);
    this.#last = { start, newestPane, partial };
    return partial;
  }
}

export interface Edition {
  start: number;
  /** 0 for an open window. */
  revision: number;
  complete: boolean;
  midway: boolean;
  madeAt: number;
}

export function publish(query: Query, partial: Partial, edition: Edition): Published {
  const { start, revision, complete, madeAt } = edition;
  const { rows, other, readingCount } = query.plan.finish(partial.readingCount > 0 ? partial : undefined);
  const flags: Flag[] = [];
  if (edition.midway) flags.push("started_midway");
  if (other) flags.push("overflow");
  const result: Result = {
    query: query.name,
    version: query.version,
    start: formatTime(start),
    end: formatTime(start + query.plan.window.lengthMs),
    closed: revision > 0,
    complete,
    revision,
    readingCount,
    flags,
    rows,
    ...(other && { other }),
  };
  let json = JSON.stringify(result);
  if (json.length > limits.resultCharactersMax) flags.push("truncated");
  while (json.length > limits.resultCharactersMax) {
    if (result.rows.length === 0) delete result.other;
    result.rows = result.rows.slice(
      0,
      Math.floor((0.9 * result.rows.length * limits.resultCharactersMax) / json.length),
    );
    json = JSON.stringify(result);
  }
  return { start, version: query.version, revision, madeAt, json };
}
