import { expect, test } from "vitest";
import { origin } from "../../../core/cost-space/coordinates/vivaldi.ts";
import { hostsMax, reportsMax, reportTtlMs, rumoursMax } from "../../../durable-objects/region/limits.ts";
import { LoadReports } from "../../../durable-objects/region/load-reports.ts";
import { Membership } from "../../../durable-objects/region/membership.ts";
import { Records } from "../../../runtime/storage/records.ts";
import { MemoryStore } from "../../../sim/platform/memory-store.ts";
import { cell } from "./worlds.ts";

const described = (host: string) => ({ host, coordinate: origin, load: 0 });

test("a full roster takes a new host only in place of a silent one", () => {
  const roster = new Membership("own", { hosts: [], clients: [] }, new Records(new MemoryStore()));
  for (let index = 0; index <= hostsMax; index++) roster.recordContact(described(`h${index}`), 1);
  expect(roster.hosts).toHaveLength(hostsMax);
  expect(roster.rumoursFor("h0", () => 0)).toHaveLength(rumoursMax);
  roster.markSilent("h5", 2);
  roster.recordContact(described("late"), 3);
  expect([roster.of("h5"), roster.of("late")?.host]).toEqual([undefined, "late"]);
});

test("reports past the limit are not counted, and lapsed ones leave nothing stored", () => {
  const store = new MemoryStore();
  const reports = new LoadReports(new Records(store));
  for (let index = 0; index <= reportsMax; index++) reports.record(cell(`s${index}`, 1), 0);
  expect(reports.load).toBe(reportsMax);
  reports.expire(reportTtlMs);
  expect(store.keys({ from: "", to: "\x7f" })).toEqual([]);
});
