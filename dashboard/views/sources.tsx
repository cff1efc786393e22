import { useCallback, useState } from "preact/hooks";
import type { CallOptions, Row, Source, Stream } from "../../client/index.ts";
import { parseDuration } from "../../core/protocol/time.ts";
import { useServer } from "../data/server.ts";
import { usePoll } from "../data/use-poll.ts";
import { counted, formatNumber, formatPairs } from "../format.ts";
import { Ago } from "../parts/ago.tsx";
import { Confirm } from "../parts/confirm.tsx";
import { SendCurl } from "../parts/curl.tsx";
import { Empty, Loading } from "../parts/notes.tsx";
import { Search } from "../parts/search.tsx";
import { Table, Value } from "../parts/table.tsx";

const silences = ["10s", "1m", "15m", "1h", "1d"];
/** The size of one page of the API. */
const fetchedMax = 1000;
const rowsStep = 50;

type Listed = Source & { silent: boolean };

export function Sources({ stream: { name } }: { stream: Stream }) {
  const { client } = useServer();
  const [silence, setSilence] = useState("15m");
  const [search, setSearch] = useState("");
  const [rowsMax, setRowsMax] = useState(rowsStep);
  const load = useCallback(
    async (options: CallOptions) => {
      let isComplete = true;
      const first = await firstOf(client.sources.list(name, { ...options, onIncomplete: () => (isComplete = false) }));
      const isPartial = first.length === fetchedMax;
      // In a large fleet, the silent ones may be on any page.
      const more = isPartial ? await firstOf(client.sources.list(name, { ...options, silent: silence })) : [];
      return { sources: silentFirst([...first, ...more], parseDuration(silence)!), isPartial, isComplete };
    },
    [client, name, silence],
  );
  const { value, refresh } = usePoll(load, 5000);
  if (!value) return <Loading />;

  const { sources, isPartial, isComplete } = value;
  const matching = sources.filter(({ id }) => id.toLowerCase().includes(search.trim().toLowerCase()));
  const silentCount = sources.filter(({ silent }) => silent).length;
  const forget = (id: string) => client.sources.forget(name, id).then(refresh);
  if (sources.length === 0 && isComplete) {
    return (
      <div class="card">
        <Empty title="No sources yet">
          <p>A sensor is listed from its first reading.</p>
          <SendCurl stream={name} />
        </Empty>
      </div>
    );
  }
  return (
    <>
      {!isComplete && (
        <p class="note bad" role="status">
          A part of the stream cannot be reached, so some sources and counts are missing.
        </p>
      )}
      <div class="toolbar">
        <Search label="Find a source" value={search} onInput={setSearch} />
        <label class="inline">
          Silent after
          <select value={silence} onChange={(event) => setSilence(event.currentTarget.value)}>
            {silences.map((choice) => (
              <option key={choice}>{choice}</option>
            ))}
          </select>
        </label>
      </div>
      <section class="card">
        <header>
          <h2>
            {counted(sources.length, "source")}
            {isPartial && " or more"}
          </h2>
          <span class={silentCount > 0 ? "badge warn" : "badge good"}>
            {silentCount > 0 ? formatNumber(silentCount) : "None"} silent
          </span>
        </header>
        <SourceTable sources={matching.slice(0, rowsMax)} forget={forget} />
        {matching.length === 0 && <p class="padded muted">No source listed has that in its name.</p>}
        {matching.length > rowsMax && (
          <p class="foot">
            <button type="button" onClick={() => setRowsMax(rowsMax + rowsStep)}>
              Show more
            </button>
          </p>
        )}
        {isPartial && (
          <p class="foot">
            These are the first {formatNumber(fetchedMax)} sources, and as many silent ones.{" "}
            <code>bridgenet sources {name}</code> lists all.
          </p>
        )}
      </section>
    </>
  );
}

function SourceTable({ sources, forget }: { sources: Listed[]; forget(id: string): Promise<void> }) {
  return (
    <Table
      label="Sources"
      items={sources}
      keyOf={({ id }) => id}
      noteOf={({ lastProblem }) =>
        lastProblem && (
          <>
            {lastProblem.message} (<Ago time={lastProblem.time} />)
          </>
        )
      }
      columns={[
        { title: "Source", cell: ({ id }) => <Value value={id} /> },
        {
          title: "Last seen",
          cell: ({ lastSeen, silent }) => (
            <>
              {lastSeen ? <Ago time={lastSeen} /> : "never"} {silent && <span class="badge warn">silent</span>}
            </>
          ),
        },
        {
          title: "Last reading",
          class: "extra muted",
          cell: ({ lastReading }) => <Value value={lastReading && fieldsOf(lastReading)} />,
        },
        { title: "Accepted", class: "extra number", cell: ({ counts }) => formatNumber(counts.accepted) },
        {
          title: "Late or rejected",
          class: "extra number",
          cell: ({ counts }) => formatNumber(counts.late + counts.rejected),
        },
        { title: "", class: "number", cell: ({ id }) => <Confirm verb="Forget" subject={id} act={() => forget(id)} /> },
      ]}
    />
  );
}

function fieldsOf(reading: Row): string {
  return formatPairs(
    Object.fromEntries(Object.entries(reading).filter(([name]) => name !== "source" && name !== "time")),
  );
}

async function firstOf(sources: AsyncIterable<Source>): Promise<Source[]> {
  const taken: Source[] = [];
  for await (const source of sources) if (taken.push(source) === fetchedMax) break;
  return taken;
}

/** The longest silence comes first. The rest keep the order of their ids, so that rows stay put. */
function silentFirst(sources: Source[], silenceMs: number): Listed[] {
  const seenMs = ({ lastSeen }: Source) => (lastSeen === null ? 0 : Date.parse(lastSeen));
  const nowMs = Date.now();
  const rank = (source: Listed) => (source.silent ? seenMs(source) : nowMs);
  return [...new Map(sources.map((source) => [source.id, source])).values()]
    .map((source) => ({ ...source, silent: nowMs - seenMs(source) >= silenceMs }))
    .sort((left, right) => rank(left) - rank(right));
}
