import { useState } from "preact/hooks";
import type { Shape } from "../../../core/sql/plan/derived/plan.ts";
import type { Window } from "../../data/use-results.ts";
import { counted, formatClock, formatNumber } from "../../format.ts";
import { RowTable } from "../../parts/table.tsx";

const flagWords = new Map([
  ["started_midway", "started midway"],
  ["overflow", "too many groups"],
  ["list_cut", "a list is cut short"],
  ["stopped", "stopped: too costly"],
  ["failover", "may count twice"],
]);

/** The rows of the newest of `windows`, or of one that the user has stepped back to. */
export function WindowTable({ windows, shape, zone }: { windows: Window[]; shape: Shape; zone: string | undefined }) {
  const [pinned, setPinned] = useState<string>();
  const last = windows.length - 1;
  const found = windows.findIndex(({ start }) => start === pinned);
  const index = found < 0 ? last : found;
  const { start, end, closed, complete, revision, readingCount, flags, rows, rowCount, other } = windows[index]!;
  const cautions = [...(complete ? [] : ["incomplete"]), ...flags.map((flag) => flagWords.get(flag) ?? flag)];
  return (
    <section class="card">
      <header>
        <h2>
          {formatClock(start, zone)} to {formatClock(end, zone)}
        </h2>
        {zone && <span class="badge">{zone}</span>}
        <span class={closed ? "badge" : "badge good"}>
          {closed ? (revision > 1 ? `revision ${revision}` : "closed") : "open"}
        </span>
        {cautions.map((caution) => (
          <span key={caution} class="badge warn">
            {caution}
          </span>
        ))}
      </header>
      <p class="foot steps chips">
        <span>
          {rowCount > rows.length && `The first ${formatNumber(rows.length)} of `}
          {counted(rowCount, "row")}
          {readingCount !== null && ` from ${counted(readingCount, "reading")}`}.
          {other && " The last row holds all other groups."}
        </span>
        <span class="actions">
          <button
            type="button"
            aria-disabled={index === 0}
            onClick={() => setPinned(windows[Math.max(0, index - 1)]!.start)}
          >
            Earlier
          </button>
          <button type="button" aria-disabled={index === last} onClick={() => setPinned(windows[index + 1]?.start)}>
            Later
          </button>
          <button type="button" aria-disabled={found < 0} onClick={() => setPinned(undefined)}>
            Latest
          </button>
        </span>
      </p>
      <RowTable
        label="Result"
        names={shape.columns.map(({ name }) => name)}
        keys={shape.keys}
        rows={other ? [...rows, other] : rows}
      />
    </section>
  );
}
