import type { FunctionComponent } from "preact";
import { useEffect } from "preact/hooks";
import type { Stream } from "../../client/index.ts";
import { go, linkTo, type View } from "../data/route.ts";
import { useServer } from "../data/server.ts";
import { SendCurl } from "./curl.tsx";
import { Empty } from "./notes.tsx";

/** The choice carries over from view to view. */
let lastChosen: string | undefined;

export function preferredStream(streams: Stream[]): Stream | undefined {
  return streams.find(({ name }) => name === lastChosen) ?? streams[0];
}

interface Props {
  view: View;
  title: string;
  name: string | undefined;
  body: FunctionComponent<{ stream: Stream }>;
}

/** A view of one stream. Its body is shown only for a stream that exists, since to subscribe would create one. */
export function StreamPage({ view, title, name, body: Body }: Props) {
  const { streams } = useServer();
  const stream = name === undefined ? preferredStream(streams) : streams.find((known) => known.name === name);
  useEffect(() => {
    if (stream) lastChosen = stream.name;
  }, [stream]);
  return (
    <>
      <div class="heading">
        <h1>{title}</h1>
        {streams.length > 0 && (
          <select
            aria-label="Stream"
            value={stream?.name ?? ""}
            onChange={(event) => go(linkTo(view, event.currentTarget.value))}
          >
            {!stream && <option value="">Choose a stream</option>}
            {streams.map((known) => (
              <option key={known.name} value={known.name}>
                {known.name}
              </option>
            ))}
          </select>
        )}
      </div>
      {stream ? <Body key={stream.name + stream.createdAt} stream={stream} /> : <NoStream name={name} />}
    </>
  );
}

export function NoStream({ name }: { name?: string }) {
  return (
    <div class="card">
      <Empty title={name ? `There is no stream called ${name}` : "No streams yet"}>
        <p>The first reading creates one. Send this from a terminal, and it will appear here.</p>
        <SendCurl stream={name} />
      </Empty>
    </div>
  );
}
