import { readDirectory } from "../../../cluster/directory/client.ts";
import { Failure, tooExpensive } from "../../../cluster/errors.ts";
import { isQuery } from "../../../control/queries/installation.ts";
import { planOf } from "../../../control/queries/plans.ts";
import { findQuery } from "../../../control/queries/results/results.ts";
import { resultPlanOf } from "../../../core/folds/query-set.ts";
import type { QueryEntry } from "../../../core/protocol/metadata/directory.ts";
import { allowanceOf } from "../../../core/sql/allowance.ts";
import type { Caller } from "../../../runtime/port.ts";
import type { Playback } from "../delivery/playback.ts";
import { channelOf } from "../upstream/channel.ts";
import { offers, type Watches } from "../upstream/watches.ts";
import { checkWhere, upstreamOf } from "./targets.ts";
import type { View, Views } from "./views.ts";

interface Parts {
  readonly views: Views;
  readonly watches: Watches;
  readonly playback: Playback;
  drop(view: View, failure: Failure): void;
}

const deleted = (what: "stream" | "query" | "alert") =>
  new Failure(404, `${what}_deleted`, `The ${what} has been deleted.`);

/** Keeps views in step with the query, stream or alert that they watch, when it gets new SQL, moves or is deleted. */
export class ViewTracker {
  readonly #caller: Caller;
  readonly #parts: Parts;
  readonly #moving = new Set<View>();

  constructor(caller: Caller, parts: Parts) {
    this.#caller = caller;
    this.#parts = parts;
  }

  /** Whether the view is moving from one upstream to another, and so needs the watches on both. */
  isMoving(view: View): boolean {
    return this.#moving.has(view);
  }

  /** Rechecks the views of one stream, or of one operator. */
  async recheck(incarnation: string): Promise<void> {
    // List the views first: one that is opened during the read may be of a query that the reply is too old to include.
    const views = this.#parts.views.where((view) => view.incarnation === incarnation);
    if (views.length === 0) return;
    return views[0]!.operator === undefined ? this.#recheckStream(views) : this.#recheckOperator(views);
  }

  async #recheckStream(views: View[]): Promise<void> {
    const directory = await readDirectory(this.#caller, views[0]!.incarnation);
    for (const view of views) {
      const query = directory?.queries.find(({ id }) => id === view.topic);
      if (query?.operator) this.#redefine(view, { ...query, inputs: [] });
      // A stopped named query can be edited, so its subscribers wait. Nobody can edit an ad-hoc one.
      else if (query?.stopped) this.#parts.drop(view, tooExpensive(query.stopped));
      else if (view.query !== undefined) await this.#follow(view, directory ? "query" : "stream");
      else if (!directory) this.#parts.drop(view, await this.#whyGone(view));
    }
  }

  /** The error for SQL whose stream is gone. If the stream was a placeholder, the same SQL may now read a query. */
  async #whyGone({ sql }: View): Promise<Failure> {
    const { from } = planOf(sql);
    if (!(await isQuery(this.#caller, from))) return deleted("stream");
    const message = `${from} is now a query, and no longer a stream. Subscribe again to read that.`;
    return new Failure(409, "query_changed", message);
  }

  async #recheckOperator(views: View[]): Promise<void> {
    const { watches, playback, views: held } = this.#parts;
    const lease = await watches.renew(views[0]!);
    for (const view of views.filter(({ id }) => lease === "lapsed" && held.get(id)))
      playback.interrupt(view, "The gateway was out of touch for longer than messages are kept for it.");
    for (const view of views) {
      if (view.query !== undefined) await this.#follow(view, "query");
      else if (lease === "gone" && view.alert !== undefined) this.#parts.drop(view, deleted("alert"));
      else if (lease === "gone") {
        const message = "This SQL has stopped, most likely since a query that it reads was changed. Subscribe again.";
        this.#parts.drop(view, new Failure(409, "query_changed", message));
      }
    }
  }

  /** Moves the view to its query's current upstream, or drops it if the query is gone. */
  async #follow(view: View, otherwise: "stream" | "query"): Promise<void> {
    const { views, watches, playback } = this.#parts;
    const found = await findQuery(this.#caller, view.query!);
    if (found?.entry.incarnation !== view.topic) return this.#parts.drop(view, deleted(otherwise));
    // The query has not reached that stream yet. The gateway will be told to recheck when it has.
    if (found.directory && !offers(found.directory, view.topic)) return;
    const upstream = upstreamOf(found);
    const channel = channelOf(upstream, view.topic);
    this.#moving.add(view);
    await watches.establish(upstream, view.topic).finally(() => this.#moving.delete(view));
    if (views.get(view.id) && view.incarnation !== channel.incarnation) {
      views.update(view, channel);
      playback.interrupt(view, "The query now reads something else. Any results that were missed are in its history.");
    }
    this.#redefine(view, found.entry);
  }

  /** A named query may have new SQL, under which a view's `where` may no longer make sense. */
  #redefine(view: View, { sql, inputs, version }: Pick<QueryEntry, "sql" | "inputs" | "version">): void {
    if (!this.#parts.views.get(view.id)) return;
    // A stream's directory can lag behind the catalog, from which a new subscriber has brought a later version.
    if (view.restriction && version < view.restriction.version) return;
    const restriction = view.restriction && { ...view.restriction, version };
    if (sql === view.sql && restriction?.version === view.restriction?.version) return;
    try {
      checkWhere(view, resultPlanOf({ sql, inputs }), allowanceOf(view.startedBy));
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      this.#parts.drop(view, error);
      return;
    }
    this.#parts.views.update(view, { sql, inputs: inputs.length > 0 ? inputs : undefined, restriction });
  }
}
