import { useEffect, useState } from "preact/hooks";
import { linkTo, linkToDraft } from "../../data/route.ts";
import { useServer } from "../../data/server.ts";
import { Empty, Loading } from "../../parts/notes.tsx";
import { NoStream, preferredStream } from "../../parts/stream-page.tsx";
import { draftFor } from "./draft.ts";
import { Workbench } from "./workbench.tsx";

/** The saved query `name`; else a draft for the stream `from`; else the first saved query, or failing that a draft. */
export function QueryView({ name, from }: { name: string | undefined; from: string | undefined }) {
  const { streams, queries } = useServer();
  const stream = streams.find((known) => known.name === from) ?? preferredStream(streams);
  // Chosen once, so that a query saved elsewhere does not replace a draft.
  const [first] = useState(stream?.queries[0]);
  const wanted = name ?? (from === undefined ? first : undefined);
  const saved = queries.find((query) => query.name === wanted);
  return (
    <>
      <div class="heading">
        <h1>Query</h1>
        {stream && (
          <nav class="chips" aria-label="Saved queries">
            {queries.map((query) => (
              <a
                key={query.name}
                class="chip"
                href={linkTo("query", query.name)}
                aria-current={query === saved ? "page" : undefined}
              >
                {query.name}
              </a>
            ))}
            <a class="chip" href={linkToDraft(stream.name)} aria-current={saved || name ? undefined : "page"}>
              + New
            </a>
          </nav>
        )}
      </div>
      {saved ? (
        <Workbench key={saved.name} saved={saved} start={saved.sql} />
      ) : name ? (
        <div class="card">
          <Empty title={`There is no query called ${name}`} />
        </div>
      ) : stream ? (
        <Draft key={from} stream={stream.name} />
      ) : (
        <NoStream />
      )}
    </>
  );
}

function Draft({ stream: given }: { stream: string }) {
  const { client } = useServer();
  const [stream] = useState(given);
  const [start, setStart] = useState<string>();
  useEffect(() => {
    void client.streams
      .get(stream)
      .catch(() => ({ name: stream, fields: [] }))
      .then((details) => setStart(draftFor(details)));
  }, [client, stream]);
  return start === undefined ? <Loading /> : <Workbench saved={undefined} start={start} />;
}
