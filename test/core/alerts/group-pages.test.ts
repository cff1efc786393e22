import { expect, test } from "vitest";
import { groupKeyOf, newGroupState } from "../../../core/alerts/group.ts";
import { GroupPages } from "../../../core/alerts/group-pages.ts";
import { limits } from "../../../core/protocol/limits.ts";

function newPages() {
  const values = new Map();
  const writes = [];
  const storage = {
    get: (key) => values.get(key),
    put: (key, value) => values.set(key, value) && writes.push(key) && 1,
  };
  return { pages: new GroupPages(storage), reopen: () => new GroupPages(storage), writes };
}

function add(pages, ids, more = (_id) => ({})) {
  const states = new Map(ids.map((id) => [groupKeyOf({ id }), { ...newGroupState({ id }), ...more(id) }]));
  pages.update([...states.keys()], (_, key) => states.get(key));
}

const range = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);
const firing = { firing: { since: 0, toldAt: 0, row: null } };

test("every group is found again as the pages double, and changing one writes one page", () => {
  const { pages, reopen, writes } = newPages();
  for (const from of [0, 100, 1000]) add(pages, range(from, 10 * from || 100));
  const found = new Set();
  reopen().update(
    range(0, 10_000).map((id) => groupKeyOf({ id })),
    (state) => void found.add(state.group.id),
  );
  expect([found.size, pages.total("groups")]).toEqual([10_000, 10_000]);
  writes.length = 0;
  add(pages, [7]);
  expect(writes).toHaveLength(1);
});

test("past its limit, an alert forgets the quiet groups that have been absent longest, and no firing one", () => {
  const { pages } = newPages();
  add(pages, range(0, limits.alertGroupsMax + 30_000), (id) => (id < 1000 ? firing : { newest: id }));
  const ids = new Set(
    Array.from(
      pages.list(() => true),
      ({ group }) => group.id,
    ),
  );
  expect(ids.size).toBeLessThanOrEqual(limits.alertGroupsMax);
  expect([pages.total("firing"), pages.full, ids.has(1000), ids.has(limits.alertGroupsMax)]).toEqual([
    1000,
    false,
    false,
    true,
  ]);

  pages.updateAll(
    () => true,
    (state) => ({ ...state, ...firing }),
  );
  add(pages, [-1], () => firing);
  expect([pages.full, pages.total("groups")]).toEqual([true, ids.size]);
});
