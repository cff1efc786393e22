import { exec } from "node:child_process";
import { promisify } from "node:util";
import { expect } from "vitest";
import { bannerLines } from "../../cli/serve/banner.ts";
import { restartableServer } from "../support/cli.ts";
import { eventually, token } from "../support/server.ts";
import { cellsOf, expectText, test, useBrowser } from "./browser.ts";

const open = useBrowser();

/** How many of the chart's pixels have the colour of its first line. */
const inkOf = (page) =>
  page.locator("canvas").evaluate((canvas) => {
    const colour = getComputedStyle(document.querySelector("figcaption i")).backgroundColor.match(/\d+/g).map(Number);
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((_, at) => at % 4 === 0 && colour.every((part, index) => data[at + index] === part)).length;
  });

test("a first visit: sign in, chart what curl sends, outlast a crash, and see a split", async () => {
  const api = await restartableServer();
  const printed = bannerLines({ url: api.url, token, tokenFile: null, data: "" }).find((line) => line.includes("#"));
  const { page, excuse } = await open(printed.trim());

  await page.getByText("No streams yet").waitFor();
  expect(page.url()).toBe(`${api.url}/`);
  const shownCurl = await page.locator(".command code").textContent();
  const runCurl = () => promisify(exec)(shownCurl);
  await runCurl();
  await page.getByRole("article", { name: "home" }).getByText("Chart it").click();

  // Neither a mistake nor a half-typed name reaches the server.
  const editor = page.getByLabel("SQL");
  await editor.fill("SELECT source, '😀' AS face,\n '😀' AS too, SUMM(temp) FROM home GROUP BY source WINDOW 1d");
  await page.getByText("Line 2, column 14").waitFor();
  expect(await page.locator("mark").textContent()).toBe("SUMM");
  await editor.fill("SELECT * FROM hom");
  await page.getByText("Did you mean home?").waitFor();
  expect((await api.ok("GET", "/v1/streams")).streams.map(({ name }) => name)).toEqual(["home"]);

  await editor.fill("SELECT source, SUM(temp) AS total FROM home GROUP BY source WINDOW 7d");
  await page.getByText("Runs as you type").waitFor();
  const expectTotal = (total) =>
    eventually(async () =>
      expect(await cellsOf(page, "Result")).toEqual([
        ["source", "total"],
        ["kitchen", total],
      ]),
    );
  // The open window has the reading that came before the SQL.
  await expectTotal("21.5");
  await runCurl();
  await expectTotal("43");
  await expectText(page.locator("figcaption"), "kitchen43");
  await eventually(async () => expect(await inkOf(page)).toBeGreaterThan(0));

  await api.kill();
  await page.getByText("Not up to date").waitFor();
  await expectTotal("43");
  await api.start();
  await api.send("home", { source: "kitchen", temp: 10 });
  await expectTotal("53");
  await page.getByText("Live", { exact: true }).waitFor();
  excuse(/ERR_CONNECTION_|ERR_EMPTY_RESPONSE|^WebSocket connection to/);

  await api.stream("home", { epoch: "100ms", cellCapacity: 100 });
  await page.getByRole("link", { name: "Map" }).click();
  const leaves = page.locator(".map [data-kind=leaf]");
  await leaves.waitFor();
  await eventually(async () => {
    await api.send(
      "home",
      Array.from({ length: 40 }, (_, index) => ({ source: `s${index}`, temp: 1 })),
    );
    expect(await leaves.count()).toBeGreaterThan(1);
  });
  await expectText(page.locator(".map .news"), "split");
  await expectText(page.getByRole("list", { name: "Events" }), /split.*Its load .* so it handed/);
  expect(await page.getByRole("switch").count()).toBe(0);
});
