import type { LoadReport } from "../../core/protocol/messages/region.ts";
import { incarnationOf } from "../../core/protocol/names.ts";
import type { Host } from "../../core/protocol/regions.ts";
import { under } from "../../runtime/storage/keys.ts";
import type { Records } from "../../runtime/storage/records.ts";
import { linksPerReportMax, reportsMax, reportTtlMs } from "./limits.ts";

const prefix = "report/";

interface HeldReport extends LoadReport {
  until: number;
}

/** The latest load report of each busy object on this host. */
export class LoadReports {
  readonly #records: Records;
  readonly #current = new Map<string, HeldReport>();
  #sessions: Map<Host, number> | undefined;

  constructor(records: Records) {
    this.#records = records;
    for (const key of records.keys(under(prefix))) {
      const report = records.get<HeldReport>(key)!;
      this.#current.set(report.from, report);
    }
  }

  get busy(): boolean {
    return this.#current.size > 0;
  }

  /** In fully loaded cells. */
  get load(): number {
    return [...this.#current.values()].reduce((sum, { load }) => sum + load, 0);
  }

  /** For each other host, how many streams or queries have a link to it. */
  get sessions(): ReadonlyMap<Host, number> {
    if (this.#sessions) return this.#sessions;
    const owners = new Map<Host, Set<string>>();
    for (const { from, links } of this.#current.values())
      for (const host of links) owners.set(host, (owners.get(host) ?? new Set<string>()).add(incarnationOf(from)));
    this.#sessions = new Map([...owners].map(([host, { size }]) => [host, size]));
    return this.#sessions;
  }

  record({ from, load, links }: LoadReport, now: number): void {
    if (this.#current.size >= reportsMax && !this.#current.has(from)) return;
    const report = {
      from,
      load: Number.isFinite(load) ? Math.max(0, load) : 0,
      links: links.slice(0, linksPerReportMax),
      until: now + reportTtlMs,
    };
    this.#records.put(prefix + from, report);
    this.#current.set(from, report);
    this.#sessions = undefined;
  }

  /** Must be called before the reports are read. */
  expire(now: number): void {
    for (const { from, until } of this.#current.values()) {
      if (until > now) continue;
      this.#records.delete(prefix + from);
      this.#current.delete(from);
      this.#sessions = undefined;
    }
  }
}
