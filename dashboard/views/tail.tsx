import { useMemo, useRef, useState } from "preact/hooks";
import type { Stream } from "../../client/index.ts";
import { compile } from "../../core/sql/compile.ts";
import { useDebounced } from "../data/use-debounced.ts";
import { useReadings } from "../data/use-readings.ts";
import { counted } from "../format.ts";
import { SendCurl } from "../parts/curl.tsx";
import { Empty, Failure, Loading, Warnings } from "../parts/notes.tsx";
import { ReadingTable } from "../parts/table.tsx";
import { sqlName } from "./query/draft.ts";

const rowsMax = 100;

export function Tail({ stream }: { stream: Stream }) {
  const [text, setText] = useState("");
  const [paused, setPaused] = useState(false);
  const where = useDebounced(text).trim();
  const everything = `SELECT * FROM ${sqlName(stream.name)}`;
  const asked = where ? `${everything} WHERE ${where}` : everything;
  const mistake = useMemo(() => mistakeIn(asked), [asked]);
  const sql = useRef(everything);
  if (!mistake) sql.current = asked;
  const { kept, count, subscribed, warnings, error } = useReadings(sql.current, rowsMax, paused);

  return (
    <>
      <div class="toolbar">
        <label class="prefixed">
          <span>WHERE</span>
          <input
            aria-label="Filter"
            aria-invalid={mistake !== undefined}
            placeholder="temp > 30 AND source LIKE 'k%'"
            spellcheck={false}
            autocapitalize="off"
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
          />
        </label>
        <button type="button" onClick={() => setPaused(!paused)}>
          {paused ? "Resume" : "Pause"}
        </button>
      </div>
      <Failure error={mistake ?? error} />
      <Warnings warnings={warnings} />
      <section class="card">
        {kept.length > 0 ? (
          <>
            <header>
              <h2>{paused ? "Paused" : "Newest first"}</h2>
              <span class="muted">
                {count > kept.length && `The last ${kept.length} of `}
                {counted(count, "reading")}
              </span>
            </header>
            <ReadingTable readings={kept} />
          </>
        ) : subscribed || paused || error ? (
          <Empty title={paused ? "Paused" : where ? "Waiting for readings that match" : "Waiting for readings"}>
            <p>This page shows only those that arrive from now on.</p>
            <SendCurl stream={stream.name} />
          </Empty>
        ) : (
          <Loading />
        )}
      </section>
    </>
  );
}

function mistakeIn(sql: string): { message: string } | undefined {
  const compiled = compile(sql);
  if (!compiled.ok) return compiled;
  return compiled.value.kind === "filter" ? undefined : { message: "A filter takes no WINDOW. Use the Query view." };
}
