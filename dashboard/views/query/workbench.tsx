import { useMemo, useRef, useState } from "preact/hooks";
import type { Query } from "../../../client/index.ts";
import { go, linkTo } from "../../data/route.ts";
import { useServer } from "../../data/server.ts";
import { useAction } from "../../data/use-action.ts";
import { useDebounced } from "../../data/use-debounced.ts";
import { Confirm } from "../../parts/confirm.tsx";
import { NameInput } from "../../parts/name-input.tsx";
import { Failure } from "../../parts/notes.tsx";
import { check, type Runnable } from "./check.ts";
import { Editor } from "./editor.tsx";
import { LiveReadings } from "./live-readings.tsx";
import { LiveResults } from "./live-results.tsx";

/** The editor, and below it the output of the last text that had no mistake. */
export function Workbench({ saved, start }: { saved: Query | undefined; start: string }) {
  const { streams, queries } = useServer();
  const [text, setText] = useState(start);
  const settled = useDebounced(text);
  const checked = useMemo(() => check(settled, { streams, queries }), [settled, streams, queries]);
  const lastGood = useRef<Runnable>(undefined);
  if (checked.ok) lastGood.current = checked.value;
  const running = lastGood.current;

  return (
    <>
      <section class="card">
        <Editor sql={text} mistake={checked.ok ? undefined : checked} isMarked={text === settled} onInput={setText} />
        <SaveBar sql={text} saved={saved} runnable={checked.ok ? checked.value : undefined} />
      </section>
      <div class={checked.ok ? "stack" : "stack outdated"}>
        {running?.shape ? (
          <LiveResults {...running} shape={running.shape} saved={running.sql === saved?.sql ? saved : undefined} />
        ) : (
          running && <LiveReadings {...running} />
        )}
      </div>
    </>
  );
}

function SaveBar({ sql, saved, runnable }: { sql: string; saved: Query | undefined; runnable: Runnable | undefined }) {
  const { client, queries, reload } = useServer();
  const [name, setName] = useState(saved?.name ?? "");
  const { busy, error, run } = useAction();
  const isSaved = saved?.sql === sql;
  const zone = runnable?.shape?.zone ?? "UTC";
  const movesZone = isSaved && runnable?.sql === sql && zone !== saved.timezone;
  const replaces = name !== saved?.name && queries.some((query) => query.name === name);
  const save = async () => {
    await client.queries.put(name, sql);
    await reload();
    go(linkTo("query", name));
  };
  const remove = async () => {
    await client.queries.delete(saved!.name);
    await reload();
    go(linkTo("query"));
  };
  return (
    <>
      <form
        class="foot save"
        onSubmit={(event) => {
          event.preventDefault();
          void run(save);
        }}
      >
        <span>
          {isSaved ? `Saved, version ${saved.version}.` : adviceOn(runnable)}
          {movesZone && ` It is in ${saved.timezone}. Save it again for ${zone}.`}
        </span>
        <NameInput label="Name" class="inline" value={name} onInput={setName} />
        <button
          type="submit"
          class="primary"
          aria-busy={busy}
          disabled={!runnable?.shape || (isSaved && name === saved.name && !movesZone)}
        >
          {replaces ? "Replace" : "Save"}
        </button>
        {saved && <Confirm verb="Delete" subject={saved.name} act={remove} />}
      </form>
      <Failure error={error} />
    </>
  );
}

function adviceOn(runnable: Runnable | undefined): string {
  if (!runnable) return "Not run until the mistake is mended.";
  return runnable.shape
    ? "Runs as you type. Save it to keep its history."
    : "Raw readings. Add a WINDOW to aggregate, or to save.";
}
