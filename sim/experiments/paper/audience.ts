import type { Result } from "../../../core/protocol/result.ts";
import type { Feed, Post } from "./feed.ts";

export const sqlFor = (stream: string) => `SELECT source, COUNT(*) AS n FROM ${stream} GROUP BY source WINDOW 1m`;

/** Tells from the results that reach one gateway which posts they are the first to count. */
export class Audience {
  readonly #sources: Map<unknown, { feed: Feed; counted: number; posts: number; byWindow: Map<unknown, number> }>;
  readonly #onCounted: (post: Post) => void;

  constructor(feeds: readonly Feed[], onCounted: (post: Post) => void) {
    this.#sources = new Map(
      feeds.map((feed) => [feed.source.name, { feed, counted: 0, posts: 0, byWindow: new Map() }]),
    );
    this.#onCounted = onCounted;
  }

  /** Readings that were made and are in no result, and readings that count more than once. */
  get miscounted(): { missing: number; repeated: number } {
    const miscounted = { missing: 0, repeated: 0 };
    for (const { feed, counted } of this.#sources.values())
      miscounted[counted < feed.made ? "missing" : "repeated"] += Math.abs(feed.made - counted);
    return miscounted;
  }

  hear({ start, rows }: Result): void {
    for (const row of rows) {
      const source = this.#sources.get(row.source)!;
      const { posts } = source.feed;
      source.counted += Number(row.n) - (source.byWindow.get(start) ?? 0);
      source.byWindow.set(start, Number(row.n));
      while (source.posts < posts.length && posts[source.posts]!.through <= source.counted)
        this.#onCounted(posts[source.posts++]!);
    }
  }
}
