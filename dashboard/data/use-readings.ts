import { useEffect, useMemo, useState } from "preact/hooks";
import type { Row } from "../../client/index.ts";
import { useServer } from "./server.ts";
import { subscribe } from "./subscribe.ts";
import { useVisible } from "./use-visible.ts";

export interface Readings {
  /** The newest, in order of arrival. */
  kept: Row[];
  /** How many have arrived, kept or not. */
  count: number;
  subscribed: boolean;
  warnings: string[];
  error?: Error;
}

const none = (): Readings => ({ kept: [], count: 0, subscribed: false, warnings: [] });

/** Raw readings can be a flood, so none are asked for while `paused` or while the tab is hidden. */
export function useReadings(sql: string, keptMax: number, paused = false): Readings {
  const { client } = useServer();
  const active = useVisible() && !paused;
  const readings = useMemo(none, [sql]);
  const [, setPaints] = useState(0);

  useEffect(() => {
    if (!active) return;
    const paint = () => setPaints((paints) => paints + 1);
    return subscribe(
      client,
      { sql },
      {
        paint,
        onMessage(message) {
          if (message.type === "subscribed")
            Object.assign(readings, { subscribed: true, warnings: message.warnings, error: undefined });
          if (message.type === "gap") readings.warnings = [`Some readings were missed. ${message.reason}`];
          if (message.type !== "readings") return;
          readings.count += message.readings.length;
          readings.kept = [...readings.kept, ...message.readings].slice(-keptMax);
        },
        onError(error) {
          readings.error = error;
          paint();
        },
      },
    );
  }, [client, sql, active, readings, keptMax]);

  return readings;
}
