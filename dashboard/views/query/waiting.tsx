import { SendCurl } from "../../parts/curl.tsx";
import { Empty, Loading } from "../../parts/notes.tsx";

/** In place of a chart that has nothing to draw yet. */
export function Waiting({ subscribed, stream }: { subscribed: boolean; stream: string | undefined }) {
  return (
    <section class="card waiting">
      {subscribed ? (
        <Empty title="Waiting for readings">
          <p>The chart starts with the next one.</p>
          {stream && <SendCurl stream={stream} />}
        </Empty>
      ) : (
        <Loading />
      )}
    </section>
  );
}
