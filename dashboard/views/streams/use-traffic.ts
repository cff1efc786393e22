import { useMemo } from "preact/hooks";
import type { CallOptions, StreamDetails } from "../../../client/index.ts";
import { useServer } from "../../data/server.ts";
import { usePoll } from "../../data/use-poll.ts";

const pauseMs = 3000;
const ratesMax = 40;

export interface Traffic {
  details: StreamDetails;
  /** Readings accepted a second, between one look at the counter and the next. Oldest first. */
  rates: number[];
}

/** For one stream, as long as the component lasts. */
export function useTraffic(name: string): Traffic | undefined {
  const { client } = useServer();
  const load = useMemo(() => {
    let last: { timeMs: number; accepted: number } | undefined;
    let rates: number[] = [];
    return async (options: CallOptions) => {
      const details = await client.streams.get(name, options);
      const now = { timeMs: performance.now(), accepted: details.counters.accepted };
      if (last) rates = [...rates, Math.max(0, (1000 * (now.accepted - last.accepted)) / (now.timeMs - last.timeMs))];
      rates = rates.slice(-ratesMax);
      last = now;
      return { details, rates };
    };
  }, [client, name]);
  return usePoll(load, pauseMs).value;
}
