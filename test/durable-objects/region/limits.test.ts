import { expect, test } from "vitest";
import { origin } from "../../../core/cost-space/coordinates/vivaldi.ts";
import { hostsMax, reportsMax, reportTtlMs, rumoursMax } from "../../../durable-objects/region/limits.ts";
import { LoadReports } from "../../../durable-objects/region/load-reports.ts";
import { Membership } from "../../../durable-objects/region/membership.ts";
import { Records } from "../../../runtime/storage/records.ts";
import { MemoryStore } from "../../../sim/platform/memory-store.ts";
import { cell } from "./worlds.ts";

const described = (host: string) => ({ host, coordinate: origin, load: 0 });

test("a full membership list takes a new host only in place of a silent one", () => {
  const membership = new Membership("own", { hosts: [], clients: [] }, new Records(new MemoryStore()));
  for (let index = 0; index <= hostsMax; index++) membership.recordContact(described(`h${index}`), 1);
  expect(membership.hosts).toHaveLength(hostsMax);
  expect(membership.rumoursFor("h0", () => 0)).toHaveLength(rumoursMax);
  membership.markSilent("h5", 2);
  membership.recordContact(described("late"), 3);
  expect([membership.of("h5"), membership.of("late")?.host]).toEqual([undefined, "late"]);
});

test("reports past the limit are not counted, and lapsed ones leave nothing stored", () => {
  const store = new MemoryStore();
  const reports = new LoadReports(new Records(store));
  for (let index = 0; index <= reportsMax; index++) reports.record(cell(`s${index}`, 1), 0);
  expect(reports.load).toBe(reportsMax);
  reports.expire(reportTtlMs);
  expect(store.keys({ from: "", to: "\x7f" })).toEqual([]);
});
