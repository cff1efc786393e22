import { useMemo } from "preact/hooks";
import { useReadings } from "../../data/use-readings.ts";
import { counted, formatValue } from "../../format.ts";
import { Failure, Warnings } from "../../parts/notes.tsx";
import { ReadingTable } from "../../parts/table.tsx";
import { ChartCard } from "./chart-card.tsx";
import type { Runnable } from "./check.ts";
import { Waiting } from "./waiting.tsx";

const keptMax = 3000;
const rowsMax = 50;
const keys = ["source"];

export function LiveReadings({ sql, stream }: Runnable) {
  const { kept, count, subscribed, warnings, error } = useReadings(sql, keptMax);
  const samples = useMemo(() => kept.map((row) => ({ timeMs: Date.parse(String(row.time)), rows: [row] })), [kept]);
  return (
    <>
      <Failure error={error} />
      <Warnings warnings={warnings} />
      {kept.length === 0 ? (
        !error && <Waiting subscribed={subscribed} stream={stream} />
      ) : (
        <div class="output">
          <ChartCard samples={samples} keys={keys} pick="by label" format={formatValue} />
          <section class="card">
            <header>
              <h2>Newest first</h2>
              <span class="muted">{counted(count, "reading")} so far</span>
            </header>
            <ReadingTable readings={kept.slice(-rowsMax)} />
          </section>
        </div>
      )}
    </>
  );
}
