import { expect } from "vitest";
import { eventually, token, useServer } from "../support/server.ts";
import { cellsOf, expectText, signedIn, test, useBrowser } from "./browser.ts";

const api = useServer({ wan: true });
const open = useBrowser();

test("the form signs in by keyboard, a reload stays in, and signing out forgets the token", async () => {
  const { page, excuse } = await open(api.url);
  await page.getByLabel("Admin token").fill("wrong");
  await page.keyboard.press("Enter");
  await expectText(page.getByRole("alert"), "That token is not valid.");
  excuse(/status of 401/);
  await page.getByLabel("Admin token").fill(token);
  await page.keyboard.press("Enter");
  await page.getByText("Sign out").waitFor();
  await page.reload();
  await page.getByText("Sign out").press("Enter");
  await page.getByLabel("Admin token").waitFor();
  expect(await page.evaluate(() => localStorage.length)).toBe(0);
});

test("hostile names and values stay text in every view, and fit a phone", async () => {
  const image = "<img src=x>";
  const send = (source) =>
    api.send(
      "odd",
      `{"source": "${source}", "__proto__": 1, "constructor": "=1+1", "${image}": "${"long".repeat(99)}"}`,
    );
  await api.stream("odd", { epoch: "100ms" });
  await api.query(
    "odd_sums",
    `SELECT source AS "${image}", SUM(__proto__) AS __proto__ FROM odd GROUP BY source WINDOW 7d`,
  );
  for (const source of ["__proto__", "constructor", image]) await send(source);
  await api.ok("PUT", "/v1/alerts/odd_quiet", { stream: "odd", silent: "1s" });
  const { page, visit } = await open(signedIn(api), { viewport: { width: 360, height: 700 } });
  const expectHarmless = async () => {
    expect(await page.locator("main img").count()).toBe(0);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  };
  const expectCells = async (label, pick, cells) => {
    await eventually(async () => expect(pick(await cellsOf(page, label))).toEqual(cells));
    await expectHarmless();
  };
  const firstColumn = (rows) =>
    rows
      .slice(1)
      .map(([first]) => first)
      .sort();
  const all = [image, "__proto__", "constructor"];

  await expectText(page.getByRole("article", { name: "odd" }), image);
  await expectHarmless();
  await visit("#/streams/odd");
  await expectCells("Fields", firstColumn, all);
  await visit("#/sources/odd");
  await expectCells("Sources", firstColumn, all);
  await visit("#/query/odd_sums");
  await expectCells("Result", (rows) => rows, [[image, "__proto__"], ...all.map((source) => [source, "1"])]);
  await expectText(page.locator("figcaption"), `${image}1`);
  await visit("#/alerts");
  await expectText(page.getByRole("article", { name: "odd_quiet" }), `source = ${image}`);
  await expectHarmless();

  await visit("#/tail/odd");
  await page.getByLabel("Filter").fill("source <> 'unwanted'");
  await page.getByText("Waiting for readings that match").waitFor();
  await send("unwanted");
  await send(image);
  // This one lacks the fields that every object inherits.
  await api.send("odd", { source: "plain" });
  const byName = ([names = [], ...rows]) =>
    rows.map((row) => ["source", "__proto__", "constructor"].map((name) => row[names.indexOf(name)]));
  await expectCells("Readings", byName, [
    ["plain", "–", "–"],
    [image, "1", "=1+1"],
  ]);
});

test("a query is saved, opened again with its history, and given an alert", async () => {
  await api.stream("past", { clock: "manual" });
  const { page, visit } = await open(signedIn(api));
  await visit("#/query?from=past");
  await page.getByLabel("SQL").fill("SELECT MAX(v) AS top FROM past WINDOW 1m");
  await page.getByLabel("Name").fill("tops");
  await page.getByLabel("Name").press("Enter");
  await page.getByText("Saved, version 1.").waitFor();

  await page.getByRole("link", { name: "Alerts" }).click();
  await page.getByText("New alert").click();
  await page.getByLabel("Name").fill("high");
  await page.getByLabel("Watch").selectOption("tops");
  await page.getByLabel("When").fill("top > 15");
  await page.getByText("Create alert").click();
  const alert = page.getByRole("article", { name: "high" });
  await expectText(alert, "Cannot see");
  await expectText(alert, "Stream past has had no readings yet.");

  const start = Date.UTC(2020, 0, 1);
  await api.send("past", [{ source: "a", time: start, v: 10 }]);
  await expectText(alert, "Quiet");
  await api.send("past", [{ source: "a", time: start + 60_000, v: 20 }]);
  await api.seal("past", start + 120_000);
  await alert.getByRole("link", { name: "tops" }).click();
  await page.getByRole("img", { name: "Chart of top: 2 points" }).waitFor();
  expect(await cellsOf(page, "Result")).toEqual([["top"], ["20"]]);
  await page.getByText("Earlier").click();
  await eventually(async () => expect(await cellsOf(page, "Result")).toEqual([["top"], ["10"]]));

  await page.goBack();
  await expectText(alert, "1 firing");
  await alert.getByText("Delete").click();
  await alert.getByText("Really delete?").click();
  await alert.waitFor({ state: "detached" });
  expect((await api.request("GET", "/v1/alerts/high")).status).toBe(404);
});

test("groups that the selected keys do not tell apart are not charted", async () => {
  await api.stream("farms", { clock: "manual" });
  const selections = { keyless: "", half_keyed: "site,", keyed: "site, source," };
  for (const [name, keys] of Object.entries(selections))
    await api.query(name, `SELECT ${keys} AVG(v) AS mean FROM farms GROUP BY site, source WINDOW 1m`);
  await api.query("warmest", "SELECT AVG(v) AS mean FROM farms GROUP BY source WINDOW 1m ORDER BY mean DESC LIMIT 1");
  await api.send("farms", "source,site,time,v\na,oslo,1,10\nb,oslo,1,20");
  await api.seal("farms", 60_000);
  const { page, visit } = await open(signedIn(api));
  for (const [unclear, clear, legend] of [
    ["keyless", "keyed", "oslo · a10oslo · b20"],
    ["half_keyed", "warmest", "mean20"],
  ]) {
    await visit(`#/query/${unclear}`);
    await expectText(page.locator(".output"), "Select every key of GROUP BY");
    expect(await page.locator("canvas").count()).toBe(0);
    await visit(`#/query/${clear}`);
    await expectText(page.locator("figcaption"), legend);
  }
});

test("readings and group keys show as they were sent, and aggregates rounded", async () => {
  await api.stream("gps", { epoch: "100ms" });
  await api.query("years", "SELECT year, AVG(lat) AS lat FROM gps GROUP BY year WINDOW 7d");
  const send = () => api.send("gps", { source: "van", lat: 59.913868, year: 2026, drift: 0.00001234 });
  const { page, visit } = await open(signedIn(api));
  await visit("#/tail/gps");
  await eventually(async () => {
    await send();
    expect((await cellsOf(page, "Readings"))[1]?.slice(1).sort()).toEqual(["0.00001234", "2026", "59.913868", "van"]);
  });
  await visit("#/sources/gps");
  for (const pair of ["lat = 59.913868", "year = 2026"]) await expectText(page.locator("tbody"), pair);
  await visit("#/query/years");
  await eventually(async () => expect((await cellsOf(page, "Result"))[1]).toEqual(["2026", "59.91"]));
  await expectText(page.locator("figcaption"), /^202659\.91$/);
  await page.getByLabel("SQL").fill("SELECT lat FROM gps");
  await eventually(async () => {
    await send();
    expect(await page.locator("figcaption").allTextContents()).toEqual(["van59.913868"]);
  });
});

test("silent sources come first, and a hidden tab asks for nothing", async () => {
  await api.send("fleet", { source: "a", v: 1 });
  await api.send("fleet", [
    { source: "b", v: 1 },
    { source: "z", time: "2999-01-01T00:00:00Z", v: 1 },
  ]);
  const { page, visit, requests } = await open(signedIn(api));
  await page.clock.install();
  await page.reload();
  await visit("#/sources/fleet");
  await expectText(page.locator("tbody"), /^znever silent.*ahead.*\na.*\nb/);

  const setHidden = (hidden) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, hidden);
  await setHidden(true);
  // Effects wait for the next frame.
  await page.clock.runFor(500);
  await api.send("fleet", { source: "c", v: 1 });
  const count = requests.length;
  await page.clock.runFor(60_000);
  expect(requests.length).toBe(count);
  await setHidden(false);
  await page.getByText("4 sources").waitFor();
});

test("a change of address before the first frame is followed", async () => {
  const { page } = await open(signedIn(api));
  await page.addInitScript(() => {
    const observer = new MutationObserver(() => {
      if (!document.querySelector("nav")) return;
      observer.disconnect();
      history.replaceState(null, "", "#/alerts");
      dispatchEvent(new Event("hashchange"));
    });
    observer.observe(document, { childList: true, subtree: true });
  });
  await page.reload();
  await page.getByText("Live").waitFor();
  expect(await page.locator("nav [aria-current=page]").allTextContents()).toEqual(["Alerts"]);
});

test("a switch cuts a region off, and heals it", async () => {
  await api.stream("far");
  const { page, visit } = await open(signedIn(api));
  await visit("#/map/far");
  const cut = async () => (await api.ok("GET", "/dev/regions")).regions.filter(({ down }) => down);
  await page.getByRole("switch", { name: "oc", checked: true }).press("Space");
  await page.getByText("oc off").waitFor();
  expect(await cut()).toEqual([{ region: "oc", down: true }]);
  await page.getByRole("switch", { name: "oc", checked: false }).press("Space");
  await page.getByText("oc off").waitFor({ state: "detached" });
  expect(await cut()).toEqual([]);
});

test("the list of sources says that it is incomplete while a leaf is lost", async () => {
  await api.stream("remote", { region: "eeur" });
  await api.send("remote", { source: "before", v: 1 });
  await api.ok("PUT", "/dev/regions/eeur", { down: true });
  await api.send("remote", { source: "during", v: 2 });
  const { page, visit } = await open(signedIn(api));
  await visit("#/sources/remote");
  const notice = page.getByText("some sources and counts are missing");
  await notice.waitFor();
  await api.ok("PUT", "/dev/regions/eeur", { down: false });
  await notice.waitFor({ state: "detached" });
  await page.getByText("before", { exact: true }).waitFor();
});

test("a query's windows are shown in its own zone, and it can be saved again for its stream's new one", async () => {
  await api.stream("meters", { clock: "manual", timezone: "Europe/Oslo" });
  await api.query("daily", "SELECT SUM(kwh) AS used FROM meters WINDOW 1d");
  await api.send("meters", { kwh: 2, time: "2025-03-30T12:00Z" });
  await api.seal("meters", "2025-04-01T00:00Z");
  await api.stream("meters", { timezone: "Asia/Tokyo" });
  const { page, visit } = await open(signedIn(api), { timezoneId: "America/New_York" });
  await visit("#/query/daily");
  await expectText(page.locator("h2"), "30 Mar 2025, 00:00:00 to 31 Mar 2025, 00:00:00");
  await page.getByText("It is in Europe/Oslo. Save it again for Asia/Tokyo.").waitFor();
  await page.getByRole("button", { name: "Save" }).click();
  await expectText(page.locator(".badge"), "Asia/Tokyo");
});
