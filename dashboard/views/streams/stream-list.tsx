import { useState } from "preact/hooks";
import { linkTo } from "../../data/route.ts";
import { useServer } from "../../data/server.ts";
import { SendCurl } from "../../parts/curl.tsx";
import { Search } from "../../parts/search.tsx";
import { NoStream } from "../../parts/stream-page.tsx";
import { Figures } from "./figures.tsx";
import { StreamLinks } from "./stream-links.tsx";
import { useTraffic } from "./use-traffic.ts";

/** Each card polls, so only so many are shown at once. */
const cardsMax = 10;
const fieldsMax = 12;

export function StreamList() {
  const { streams } = useServer();
  const [search, setSearch] = useState("");
  const matching = streams.filter(({ name }) => name.toLowerCase().includes(search.trim().toLowerCase()));
  return (
    <>
      <div class="heading">
        <h1>Streams</h1>
        {(streams.length > cardsMax || search) && <Search label="Find a stream" value={search} onInput={setSearch} />}
      </div>
      {matching.slice(0, cardsMax).map(({ name, createdAt }) => (
        <StreamCard key={name + createdAt} name={name} />
      ))}
      {matching.length > cardsMax && (
        <p class="card padded chips">
          {matching.slice(cardsMax).map(({ name }) => (
            <a key={name} class="chip" href={linkTo("streams", name)}>
              {name}
            </a>
          ))}
        </p>
      )}
      {streams.length === 0 ? (
        <NoStream />
      ) : (
        <section class="aside">
          <h2>Add your own sensor</h2>
          <p class="muted">The first reading creates its stream. JSON, CSV, line protocol and SenML all work.</p>
          <SendCurl />
        </section>
      )}
    </>
  );
}

function StreamCard({ name }: { name: string }) {
  const traffic = useTraffic(name);
  const fields = traffic?.details.fields ?? [];
  return (
    <article class="card" aria-label={name}>
      <header>
        <h2>
          <a href={linkTo("streams", name)}>{name}</a>
        </h2>
        <StreamLinks name={name} />
      </header>
      <Figures traffic={traffic} />
      <p class="foot chips">
        {traffic && fields.length === 0 ? "No fields yet" : "Fields"}
        {fields.slice(0, fieldsMax).map((field) => (
          <bdi key={field.name} class="chip">
            {field.name}
          </bdi>
        ))}
        {fields.length > fieldsMax && `and ${fields.length - fieldsMax} more`}
      </p>
    </article>
  );
}
