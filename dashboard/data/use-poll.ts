import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { BridgenetError, type CallOptions } from "../../client/index.ts";
import { markFresh, markStale } from "./staleness.ts";
import { useVisible } from "./use-visible.ts";

/** An answer that takes longer than this leaves the page stale, though it is still waited for. */
const patienceMs = 8000;
const retryMsMax = 2000;

export type Load<Value> = (options: CallOptions) => Promise<Value>;

export interface Polled<Value> {
  /** The last good answer. It is kept through failures, and when `load` changes. */
  value: Value | undefined;
  /** The last attempt's error. */
  error: Error | undefined;
  refresh(): Promise<void>;
}

/** Calls `load`, which must be memoised, `pauseMs` after each answer, and never while the tab is hidden. */
export function usePoll<Value>(load: Load<Value>, pauseMs: number): Polled<Value> {
  const [state, setState] = useState<{ value?: Value; error?: Error }>({});
  const visible = useVisible();
  const poller = useRef<() => Promise<void>>(undefined);

  useEffect(() => {
    if (!visible) return;
    const feed = {};
    let sinceMs = Date.now();
    let attempt = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    const stop = () => {
      attempt.abort();
      clearTimeout(timer);
    };
    // A new attempt aborts the previous one, whose answer may predate the change that caused this refresh.
    const poll = async () => {
      stop();
      attempt = new AbortController();
      const { signal } = attempt;
      timer = setTimeout(() => markStale(feed, { sinceMs, reason: "The server is slow to answer." }), patienceMs);
      const outcome = await load({ signal, retries: 0 }).then(
        (value) => ({ value, error: undefined }),
        (error: Error) => ({ error }),
      );
      if (signal.aborted) return;
      clearTimeout(timer);
      setState((previous) => ({ ...previous, ...outcome }));
      if (outcome.error) markStale(feed, { sinceMs, reason: outcome.error.message });
      else {
        sinceMs = Date.now();
        markFresh(feed);
      }
      const unreachable = outcome.error instanceof BridgenetError && outcome.error.code === "unreachable";
      timer = setTimeout(poll, unreachable ? Math.min(pauseMs, retryMsMax) : pauseMs);
    };
    poller.current = poll;
    void poll();
    return () => {
      poller.current = undefined;
      stop();
      markFresh(feed);
    };
  }, [load, pauseMs, visible]);

  return { value: state.value, error: state.error, refresh: useCallback(async () => poller.current?.(), []) };
}
