import { useCallback, useEffect, useMemo, useRef } from "preact/hooks";
import { Bridgenet, BridgenetError, type CallOptions } from "../client/index.ts";
import { linkTo, type Route, useRoute, type View, views } from "./data/route.ts";
import { ServerContext } from "./data/server.ts";
import { useStaleness } from "./data/staleness.ts";
import { usePoll } from "./data/use-poll.ts";
import { Ago } from "./parts/ago.tsx";
import { Brand } from "./parts/brand.tsx";
import { Loading } from "./parts/notes.tsx";
import { StreamPage } from "./parts/stream-page.tsx";
import { Alerts } from "./views/alerts/alerts.tsx";
import { TreeView } from "./views/map/tree-view.tsx";
import { QueryView } from "./views/query/query-view.tsx";
import { Sources } from "./views/sources.tsx";
import { StreamDetail } from "./views/streams/stream-detail.tsx";
import { StreamList } from "./views/streams/stream-list.tsx";
import { Tail } from "./views/tail.tsx";

const titles: Record<View, string> = {
  streams: "Streams",
  query: "Query",
  tail: "Tail",
  sources: "Sources",
  alerts: "Alerts",
  map: "Map",
};

/** Everything that a signed-in user sees. */
export function Shell({ token, signOut }: { token: string; signOut(notice?: string): void }) {
  const client = useMemo(() => new Bridgenet({ url: location.origin, token, retries: 2 }), [token]);
  const loadNames = useCallback(
    async (options: CallOptions) => {
      const [streams, queries] = await Promise.all([client.streams.list(options), client.queries.list(options)]);
      return { streams, queries };
    },
    [client],
  );
  const { value: names, error, refresh } = usePoll(loadNames, 5000);
  const server = useMemo(() => names && { client, token, ...names, reload: refresh }, [client, token, names, refresh]);
  const route = useRoute();
  const staleness = useStaleness();
  const main = useRef<HTMLElement>(null);

  useEffect(() => {
    if (error instanceof BridgenetError && (error.status === 401 || error.status === 403)) signOut(error.message);
  }, [error, signOut]);
  useEffect(() => {
    document.title = `${[route.name, titles[route.view]].filter(Boolean).join(" · ")} · bridgenet`;
    scrollTo(0, 0);
    // The link that had the focus may have been removed with the previous view.
    if (document.activeElement === document.body && location.hash) main.current?.focus({ preventScroll: true });
  }, [route]);

  return (
    <>
      <header class="bar">
        <Brand />
        <nav aria-label="Views">
          {views.map((view) => (
            <a key={view} href={linkTo(view)} aria-current={view === route.view ? "page" : undefined}>
              {titles[view]}
            </a>
          ))}
        </nav>
        <span class={staleness ? "pulse stale" : "pulse"}>{staleness ? "Stale" : server ? "Live" : "Connecting"}</span>
        <button type="button" class="quiet" onClick={() => signOut()}>
          Sign out
        </button>
      </header>
      <div role="status" class="stale-banner">
        {staleness && (
          <p>
            <strong>Not up to date.</strong> {staleness.reason} Trying again.{" "}
            {server && (
              <span aria-live="off">
                Last updated <Ago time={staleness.sinceMs} />.
              </span>
            )}
          </p>
        )}
      </div>
      <main ref={main} tabIndex={-1} class={staleness && "stale"}>
        {server ? (
          <ServerContext.Provider value={server}>
            <CurrentView {...route} />
          </ServerContext.Provider>
        ) : (
          <Loading />
        )}
      </main>
    </>
  );
}

function CurrentView({ view, name, from }: Route) {
  switch (view) {
    case "streams":
      return name ? <StreamPage view={view} title="Stream" name={name} body={StreamDetail} /> : <StreamList />;
    case "query":
      return <QueryView name={name} from={from} />;
    case "tail":
      return <StreamPage view={view} title="Tail" name={name} body={Tail} />;
    case "sources":
      return <StreamPage view={view} title="Sources" name={name} body={Sources} />;
    case "alerts":
      return <Alerts />;
    case "map":
      return <StreamPage view={view} title="Cell tree" name={name} body={TreeView} />;
  }
}
