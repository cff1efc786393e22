import { useMemo, useState } from "preact/hooks";
import type { Query } from "../../../client/index.ts";
import { statedIn } from "../../../core/sql/defaults.ts";
import type { Shape } from "../../../core/sql/plan/derived/plan.ts";
import { useResults } from "../../data/use-results.ts";
import { counted, formatNumber } from "../../format.ts";
import { Failure, Warnings } from "../../parts/notes.tsx";
import { ChartCard } from "./chart-card.tsx";
import type { Runnable } from "./check.ts";
import { Waiting } from "./waiting.tsx";
import { WindowTable } from "./window-table.tsx";

const depths = [60, 300, 1000];

/** With `saved`, that query and its history; else an ad-hoc one. */
export function LiveResults({ sql, shape, stream, saved }: Runnable & { shape: Shape; saved: Query | undefined }) {
  const query = saved?.name;
  const inForce = saved?.timezone ?? shape.zone ?? "UTC";
  const zone = inForce === "UTC" ? undefined : inForce;
  const [depth, setDepth] = useState(depths[0]!);
  // A saved query is followed afresh when its SQL changes, so that no window of the old columns is left.
  const interest = useMemo(() => (query === undefined ? { sql } : { query }), [sql, query]);
  const { windows, subscribed, warnings, error } = useResults(
    interest,
    shape.window.everyMs,
    query ? depth : depths[1]!,
  );
  const samples = useMemo(() => windows.map(({ start, rows }) => ({ timeMs: Date.parse(start), rows })), [windows]);
  // With TIME_AVG and its kin, a window with no readings may still have values that held through it.
  const holds = useMemo(() => {
    const stated = statedIn(sql);
    return stated.ok && stated.value.holds;
  }, [sql]);
  const filled = windows.filter(
    ({ readingCount, complete, rows }) => readingCount !== 0 || !complete || (holds && rows.length > 0),
  );
  const lacking = windows.filter(({ complete, flags }) => !complete || flags.includes("truncated")).length;
  const cautions =
    lacking === 0 ? [] : [`${counted(lacking, "window")} here may lack readings or rows. The table marks which.`];
  return (
    <>
      <Failure error={error} />
      <Warnings warnings={[...warnings, ...cautions]} />
      {filled.length === 0 ? (
        !error && <Waiting subscribed={subscribed} stream={stream} />
      ) : (
        <div class="output">
          <ChartCard samples={samples} keys={shape.keys} pick="newest" format={formatNumber} zone={zone}>
            {query && (
              <select
                aria-label="History"
                value={depth}
                onChange={(event) => setDepth(Number(event.currentTarget.value))}
              >
                {depths.map((choice) => (
                  <option key={choice} value={choice}>
                    {choice} windows
                  </option>
                ))}
              </select>
            )}
          </ChartCard>
          <WindowTable windows={filled} shape={shape} zone={zone} />
        </div>
      )}
    </>
  );
}
