import { afterEach, expect, test, vi } from "vitest";
import { fetchDirectory } from "../../../cluster/directory/fetch.ts";
import { catalogEntries, directoryRegister, editDirectory, nameRegister } from "../../../cluster/registers/client.ts";
import { ballotAt } from "../../../cluster/registers/paxos/ballots.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { catalogName, copyName, hostIn, registerHosts } from "../../../core/protocol/names.ts";
import type { Caller } from "../../../runtime/port.ts";
import { chosenDirectory } from "../../../sim/checkers/registers.ts";
import { commit, specimen } from "../../../sim/experiments/register/recorder.ts";
import { Cluster } from "../../../sim/platform/cluster.ts";
import type { Message } from "../../../sim/platform/message.ts";
import { methodNamed } from "../../../sim/platform/methods.ts";
import { catalogCosts } from "../../support/costs.ts";

const minute = 60_000;

afterEach(() => void vi.restoreAllMocks());

function start() {
  const cluster = new Cluster(1, Date.UTC(2026, 0, 1));
  cluster.spreadOverTheWorld();
  const { scheduler } = cluster;
  const sent: Message[] = [];
  cluster.taps.push((message) => sent.push(message));
  const caller = cluster.worker("eeur");
  const run = <Value>(work: Promise<Value>) => scheduler.run(work);
  return {
    cluster,
    caller,
    sent,
    run,
    register: directoryRegister(caller, "s"),
    pass: (durationMs: number) => run(scheduler.sleep(durationMs)),
    stored: () => cluster.objects.filter(({ store }) => store.size > 0).length,
    /** Calls to and from these hosts hang until their deadline. */
    hang(...hosts: string[]) {
      cluster.tamper = ({ origin, name }) =>
        hosts.includes(origin) || hosts.includes(hostIn(name)!) ? { delayMs: 1e9 } : undefined;
    },
    async time(work: Promise<unknown>) {
      const startedAt = scheduler.now;
      await run(work);
      return scheduler.now - startedAt;
    },
  };
}

const addName = (caller: Caller, name: string) =>
  nameRegister(caller, name).update((held) => held ?? { kind: "stream", name, incarnation: name });

test("it goes on with each host cut in turn, and is slow only the first time", async () => {
  const { register, run, hang, pass, time, cluster } = start();
  await run(register.update(() => specimen(0)));
  let count = 0;
  const increment = () => register.update((held) => (held!.createdAt === count ? specimen(count + 1) : held));
  for (const host of registerHosts) {
    hang();
    for (let reads = 0; reads < 12; reads++) await run(Promise.all([register.read(), cluster.scheduler.sleep(2000)]));
    hang(host);
    expect(await time(register.read())).toBeLessThan(1500);
    for (const end = count + 20; count < end; count++) {
      expect(await time(increment())).toBeLessThan(900);
      await pass(1000);
    }
    expect(chosenDirectory(cluster, "s")!.createdAt).toBe(count);
  }
  expect((await run(register.read()))!.createdAt).toBe(60);
});

test.each(registerHosts)("a first edit with %s cut takes under a second and a half", async (host) => {
  const { register, run, hang, time, caller } = start();
  await run(register.update(() => specimen(0)));
  hang(host);
  expect(await time(editDirectory(caller, "s", commit(0)))).toBeLessThan(1500);
});

test("it waits with two hosts cut", async () => {
  const { register, run, hang, time, caller } = start();
  await run(register.update(() => specimen(1)));
  hang("wnam", "weur");
  await expect(run(register.read())).rejects.toMatchObject({ status: 503 });
  await expect(run(editDirectory(caller, "s", commit(1000)))).rejects.toMatchObject({ status: 503 });
  const fetching = fetchDirectory(caller, "s");
  expect(await time(fetching)).toBeLessThanOrEqual(4000);
  expect(await fetching).toMatchObject({ code: "unreachable" });
  hang("wnam");
  expect(await run(register.update(() => specimen(2)))).toMatchObject({ createdAt: 2 });
});

test("a read takes two calls and writes nothing, a swap four, and a register at rest none", async () => {
  const { register, run, pass, sent, cluster } = start();
  await run(register.read());
  expect(cluster.rowsWritten).toBe(0);
  await run(register.update(() => specimen(1)));
  await pass(5 * minute);
  const { rowsWritten } = cluster;
  sent.length = 0;
  await run(register.read());
  expect(cluster.rowsWritten).toBe(rowsWritten);
  await run(register.update(() => specimen(2)));
  await pass(1000);
  const { requests } = cluster;
  await pass(60 * minute);
  expect(cluster.requests).toBe(requests);
  expect(sent.map(({ envelope }) => envelope.method).join(" ")).toBe("read peek read peek swap prepare accept accept");
});

test("200 edits at once take a few rounds", async () => {
  const { register, run, sent, cluster } = start();
  await run(register.update(() => specimen(0, "", 200)));
  sent.length = 0;
  const edit = (id: number) => editDirectory(cluster.worker(registerHosts[id % 3]), "s", commit(id));
  await run(Promise.all(Array.from({ length: 200 }, (_, id) => edit(id))));
  expect(sent.filter(({ envelope }) => envelope.method === methodNamed("prepare")).length).toBeLessThan(5);
  expect(await run(register.read())).toMatchObject({ version: 201, tree: { handovers: [] } });
});

test.each([1000, 2000, 3000])("where every call takes up to %i ms, edits are slow and none fails", async (slowMs) => {
  const { register, run, cluster } = start();
  await run(register.update(() => specimen(0, "", 100)));
  cluster.tamper = () => ({ delayMs: cluster.random.between(slowMs / 2, slowMs) });
  const editor = async (first: number) => {
    const caller = cluster.worker();
    for (let id = first; id < first + 5; id++) await editDirectory(caller, "s", commit(id));
  };
  await run(Promise.all(Array.from({ length: 20 }, (_, index) => editor(index * 5))));
  expect(await run(register.read())).toMatchObject({ version: 101 });
});

test("a tombstone stays for as long as a copy has missed it", async () => {
  const { register, run, pass, stored, cluster } = start();
  await run(register.update(() => specimen(1)));
  await pass(1000);
  cluster.unreachable.add("weur");
  await run(register.update(() => null));
  await pass(300 * minute);
  expect(stored()).toBe(3);
  cluster.unreachable.clear();
  await pass(75 * minute);
  expect(stored()).toBe(0);
});

test.each([1, 9, 30])("messages repeated %i minutes after a delete bring nothing back", async (minutes) => {
  const { register, run, pass, sent, stored, cluster } = start();
  await run(register.update(() => specimen(1)));
  const old = [...sent];
  await run(register.update(() => null));
  await pass(minutes * minute);
  for (const message of old) await run(new Promise((settle) => cluster.transmit(message, settle)));
  expect(await run(register.read())).toBeNull();
  await pass(20 * minute);
  expect(stored()).toBe(0);
});

test("a list is whole and in order over many pages, through a copy that missed changes", async () => {
  const { caller, run, cluster, hang } = start();
  const names = Array.from({ length: 2100 }, (_, index) => `n${10_000 + index}`);
  const ballot = ballotAt(caller.now(), 0);
  const plant = (name: string, copy: number) =>
    caller.call("catalog", copyName(catalogName, copy), "accept", {
      key: name,
      ballot,
      held: { tag: name, value: { name } },
    });
  await run(
    Promise.all(names.flatMap((name, index) => (index % 100 ? [1, 2] : [0, 2]).map((copy) => plant(name, copy)))),
  );
  cluster.unreachable.add("wnam");
  await run(nameRegister(caller, names.pop()!).update(() => null));
  cluster.unreachable.clear();
  hang("enam");
  expect((await run(catalogEntries(caller))).map(({ name }) => name)).toEqual(names);
});

test("names that race for the last places keep to the limit, and a tombstone takes no place", async () => {
  const { caller, run } = start();
  vi.spyOn(limits as { namesMax: number }, "namesMax", "get").mockReturnValue(3);
  const outcomes = await run(Promise.allSettled([..."abcde"].map((name) => addName(caller, name))));
  expect(outcomes.filter(({ status }) => status === "fulfilled")).toHaveLength(3);
  await expect(run(addName(caller, "f"))).rejects.toMatchObject({ code: "too_many" });
  const [first] = await run(catalogEntries(caller));
  await run(nameRegister(caller, first!.name).update(() => null));
  expect(await run(addName(caller, "f"))).toMatchObject({ name: "f" });
});

test("a name costs as much to add, and to clear away, among many as among few", async () => {
  const costsAmong = async (count: number) => {
    const { caller, run, pass, cluster, stored } = start();
    const costOf = catalogCosts(cluster);
    cluster.roundTripMs = () => 0;
    const adding = await costOf((index: number) => run(addName(caller, `n${index}`)), count);
    const deleting = await costOf(async () => {
      for (let index = 0; index < count; index++) await run(nameRegister(caller, `n${index}`).update(() => null));
      await pass(30 * minute);
    });
    expect(stored()).toBe(0);
    return [adding.rowsRead, deleting.rowsRead / count];
  };
  const [few, many] = [await costsAmong(100), await costsAmong(1100)];
  for (const index of [0, 1]) expect(many[index]).toBeLessThan(1.5 * few[index]);
});

test("storage without counts, as the first release left it, is held to the limit", async () => {
  const { caller, run, pass, cluster } = start();
  vi.spyOn(limits as { namesMax: number }, "namesMax", "get").mockReturnValue(3);
  for (const name of "abc") await run(addName(caller, name));
  await run(nameRegister(caller, "a").update(() => null));
  await pass(1000);
  for (const { store } of cluster.objects) {
    store.delete({ from: "counts", to: "counts!" });
    store.commit();
  }
  await run(addName(caller, "d"));
  await expect(run(addName(caller, "e"))).rejects.toMatchObject({ code: "too_many" });
});
