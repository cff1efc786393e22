import type { Stream, StreamDetails } from "../../../client/index.ts";
import { linkTo } from "../../data/route.ts";
import { Ago } from "../../parts/ago.tsx";
import { SendCurl } from "../../parts/curl.tsx";
import { Empty, Warnings } from "../../parts/notes.tsx";
import { Table, Value } from "../../parts/table.tsx";
import { Figures } from "./figures.tsx";
import { StreamLinks } from "./stream-links.tsx";
import { useTraffic } from "./use-traffic.ts";

export function StreamDetail({ stream }: { stream: Stream }) {
  const traffic = useTraffic(stream.name);
  return (
    <>
      <Warnings warnings={traffic?.details.warnings ?? []} />
      <section class="card">
        <header>
          <h2>Traffic</h2>
          <StreamLinks name={stream.name} />
        </header>
        <Figures traffic={traffic} />
        <p class="foot chips">
          {stream.queries.length > 0 ? "Queries" : "No saved query reads it yet."}
          {stream.queries.map((name) => (
            <a key={name} class="chip" href={linkTo("query", name)}>
              {name}
            </a>
          ))}
        </p>
      </section>
      {traffic && (
        <>
          <Problems {...traffic.details} />
          <div class="columns">
            <Fields {...traffic.details} />
            <Settings {...stream} />
          </div>
        </>
      )}
    </>
  );
}

function Problems({ name, refused, counters }: StreamDetails) {
  return (
    <section class="card">
      <header>
        <h2>Refused requests</h2>
      </header>
      {refused.length > 0 ? (
        <Table
          label="Refused requests"
          items={refused.toSorted((left, right) => right.time.localeCompare(left.time))}
          columns={[
            { title: "When", class: "muted", cell: ({ time }) => <Ago time={time} /> },
            {
              title: "Answer",
              class: "extra",
              cell: ({ status, code }) => (
                <code>
                  {status} {code}
                </code>
              ),
            },
            { title: "Why", class: "prose", cell: ({ message }) => message },
          ]}
        />
      ) : (
        <p class="padded muted">None.</p>
      )}
      {counters.late + counters.rejected > 0 && (
        <p class="foot">
          Why single readings were late or rejected is shown with <a href={linkTo("sources", name)}>their sources</a>.
        </p>
      )}
    </section>
  );
}

function Fields({ name, fields }: StreamDetails) {
  return (
    <section class="card">
      <header>
        <h2>Fields</h2>
      </header>
      {fields.length > 0 ? (
        <Table
          label="Fields"
          items={fields}
          columns={[
            { title: "Name", cell: (field) => <Value value={field.name} /> },
            {
              title: "Seen as",
              cell: ({ types }) => <span class={types.length > 1 ? "warn" : "muted"}>{types.join(" and ")}</span>,
            },
          ]}
        />
      ) : (
        <Empty title="No fields yet">
          <SendCurl stream={name} />
        </Empty>
      )}
    </section>
  );
}

function Settings({ settings }: Stream) {
  return (
    <section class="card">
      <header>
        <h2>Settings</h2>
      </header>
      <Table
        label="Settings"
        items={Object.entries(settings).filter(([, value]) => value !== null)}
        columns={[
          { title: "Name", cell: ([name]) => name },
          { title: "Value", class: "muted", cell: ([, value]) => <Value value={value} /> },
        ]}
      />
    </section>
  );
}
