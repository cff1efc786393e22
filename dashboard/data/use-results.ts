import { useEffect, useMemo, useState } from "preact/hooks";
import type { Bridgenet, Interest, Result } from "../../client/index.ts";
import { useServer } from "./server.ts";
import { subscribe } from "./subscribe.ts";

const rowsKeptMax = 200;

/** A result with only its first rows. */
export interface Window extends Result {
  rowCount: number;
}

export interface Results {
  /** Oldest first, each in its last revision. */
  windows: Window[];
  subscribed: boolean;
  warnings: string[];
  error?: Error;
}

/** The last `windowsMax` windows, which start `everyMs` apart. `interest` must be memoised. */
export function useResults(interest: Interest, everyMs: number, windowsMax: number): Results {
  const { client } = useServer();
  const results = useMemo((): Results => ({ windows: [], subscribed: false, warnings: [] }), [interest, windowsMax]);
  const [, setPaints] = useState(0);

  useEffect(() => {
    const leaving = new AbortController();
    const paint = () => setPaints((paints) => paints + 1);
    const fail = (error: Error) => {
      if (leaving.signal.aborted) return;
      results.error = error;
      paint();
    };
    const add = (arrivals: Result[]) => {
      results.windows = merged(results.windows, arrivals).slice(-windowsMax);
    };
    const addHistory = (history: Result[]) => {
      add(history);
      results.error = undefined;
      paint();
    };
    let hasHistory = false;
    const stop = subscribe(client, interest, {
      paint,
      onError: fail,
      onMessage(message) {
        if (message.type === "result") add([message.result]);
        if (message.type === "gap" && !("query" in interest))
          results.warnings = [`Some results were missed. ${message.reason}`];
        // History is read after the subscription has started, so that no window is missed between the two.
        if (message.type === "gap") hasHistory = false;
        if (!hasHistory && "query" in interest) {
          hasHistory = true;
          historyOf(client, interest.query, everyMs * windowsMax, leaving.signal).then(addHistory, (error) => {
            hasHistory = false;
            fail(error);
          });
        }
        if (message.type === "subscribed") Object.assign(results, { subscribed: true, warnings: message.warnings });
      },
    });
    return () => {
      leaving.abort();
      stop();
    };
  }, [client, interest, everyMs, windowsMax, results]);

  return results;
}

/** Counted back from the last result and not from now, since a query may be idle or on a manual clock. */
async function historyOf(client: Bridgenet, query: string, spanMs: number, signal: AbortSignal): Promise<Result[]> {
  const latest = await client.queries.latest(query, { signal });
  if (!latest) return [];
  const from = Math.max(0, Date.parse(latest.start) - spanMs);
  const history: Result[] = [];
  for await (const result of client.queries.results(query, { from, signal })) history.push(trimmed(result));
  return [...history, latest];
}

/** Results of earlier SQL are left out: their columns may mean something else. */
function merged(held: Window[], arrivals: Result[]): Window[] {
  const all = [...held, ...arrivals.map(trimmed)];
  const version = all.reduce((newest, window) => Math.max(newest, window.version), 0);
  const byStart = new Map<string, Window>();
  for (const window of all) {
    const rival = byStart.get(window.start);
    if (window.version === version && (!rival || window.revision >= rival.revision)) byStart.set(window.start, window);
  }
  return [...byStart.values()].sort((left, right) => (left.start < right.start ? -1 : 1));
}

function trimmed(result: Result): Window {
  return { rowCount: result.rows.length, ...result, rows: result.rows.slice(0, rowsKeptMax) };
}
