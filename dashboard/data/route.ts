import { useState } from "preact/hooks";
import { useListener } from "./use-listener.ts";

export const views = ["streams", "query", "tail", "sources", "alerts", "map"] as const;
export type View = (typeof views)[number];

/** `#/view/name?from=stream`. The name is a query's in the query view, and a stream's elsewhere. */
export interface Route {
  view: View;
  name: string | undefined;
  /** The stream for which to draft a new query. */
  from: string | undefined;
}

/** Names need no escaping. */
export function linkTo(view: View, name?: string): string {
  return name === undefined ? `#/${view}` : `#/${view}/${name}`;
}

export function linkToDraft(stream: string): string {
  return `#/query?from=${stream}`;
}

export function go(link: string): void {
  location.hash = link;
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useListener(window, "hashchange", () => setRoute(currentRoute()));
  return route;
}

function currentRoute(): Route {
  const [, view, name, from] = /^#\/(\w+)(?:\/([\w.-]+))?(?:\?from=([\w.-]+))?$/.exec(location.hash) ?? [];
  return { view: views.find((known) => known === view) ?? "streams", name, from };
}
