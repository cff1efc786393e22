import type { Tree } from "../../../client/index.ts";
import { Ago } from "../../parts/ago.tsx";

export type TreeEvent = Tree["events"][number];

export function keyOf({ time, type, cell }: TreeEvent): string {
  return `${time} ${type} ${cell}`;
}

export function Events({ events }: { events: TreeEvent[] }) {
  return (
    <section class="card">
      <header>
        <h2>Events</h2>
      </header>
      {events.length === 0 ? (
        <p class="padded muted">
          None yet. A cell splits when its load passes its capacity, moves towards its sensors, and merges when it has
          little to do.
        </p>
      ) : (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: a list that scrolls must be reachable by keyboard
        <ol class="events" aria-label="Events" tabIndex={0}>
          {events.toReversed().map((event) => (
            <li key={keyOf(event)}>
              <span class={`badge ${event.type}`}>{event.type}</span>
              <b>{event.cell}</b>
              <Ago time={event.time} />
              <p>{event.reason}</p>
            </li>
          ))}
        </ol>
      )}
    </section>
  );
}
