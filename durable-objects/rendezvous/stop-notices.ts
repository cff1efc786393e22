import type { Directory, InstalledQuery } from "../../core/protocol/directory.ts";
import { never } from "../../core/protocol/time.ts";
import { recheckGateways } from "../control/directories.ts";
import type { PumpWork } from "../kit/pump.ts";
import { amend, type DirectoryHolder } from "../kit/tree-editor.ts";
import type { Port } from "../port.ts";

/** The directory with the stops of `decided`, for the queries that it has in the same version. Itself if it has them all. */
export function withStops(directory: Directory, decided: readonly InstalledQuery[]): Directory {
  const reasons = new Map(decided.flatMap(({ since, stopped }) => (stopped ? [[since, stopped]] : [])));
  const lacks = ({ since, stopped }: InstalledQuery) => !stopped && reasons.has(since);
  if (!directory.queries.some(lacks)) return directory;
  const queries = directory.queries.map((query) =>
    lacks(query) ? { ...query, stopped: reasons.get(query.since)! } : query,
  );
  return { ...directory, queries };
}

/**
 * Writes the queries that the rendezvous has stopped into the directory. Leaves hear of that with their next receipt,
 * and gateways are told, so that they end the subscriptions to an ad-hoc one.
 */
export class StopNotices implements PumpWork {
  readonly #port: Port;
  readonly #holder: DirectoryHolder;
  readonly #decided: () => readonly InstalledQuery[];

  constructor(port: Port, holder: DirectoryHolder, decided: () => readonly InstalledQuery[]) {
    this.#port = port;
    this.#holder = holder;
    this.#decided = decided;
  }

  dueAt(): number {
    const { directory } = this.#holder;
    return withStops(directory, this.#decided()) === directory ? never : 0;
  }

  async send(): Promise<boolean> {
    const decided = this.#decided();
    const written = await amend(this.#port, this.#holder, (current) => {
      const [next, version] = [withStops(current, decided), current.version + 1];
      return next === current ? current : { ...next, version, configVersion: version, foldsVersion: version };
    });
    const { queries, watches, incarnation } = this.#holder.directory;
    const ending = queries.filter(({ stopped, operator }) => stopped && operator === null).map(({ id }) => id);
    const gateways = new Set(watches.filter(({ topic }) => ending.includes(topic)).map(({ gateway }) => gateway));
    if (written) this.#port.background(recheckGateways(this.#port, [...gateways], incarnation));
    return written;
  }
}
