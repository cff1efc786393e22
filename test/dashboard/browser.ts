import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { afterAll, afterEach, test as anyTest, beforeAll, expect } from "vitest";
import { eventually, token } from "../support/server.ts";

const executablePath =
  process.env.CHROMIUM ||
  ["chromium", "chromium-browser"]
    .flatMap((name) => (process.env.PATH ?? "").split(delimiter).map((directory) => join(directory, name)))
    .find((path) => existsSync(path));

const args = [
  ...["--disable-background-networking", "--disable-component-update", "--disable-sync"],
  ...["--disable-quic", "--no-first-run", "--disable-gpu"],
];

/** Skipped where there is no browser. */
export const test = anyTest.skipIf(!executablePath);

/** One browser for a file's tests. The function returned opens a URL in a fresh profile. */
export function useBrowser() {
  let browser;
  if (executablePath) {
    beforeAll(async () => {
      browser = await chromium.launch({ executablePath, args });
    });
    afterAll(() => browser?.close());
  } else {
    // Not by `console`, which Vitest keeps quiet for a file with no test to run.
    process.stderr.write("Skipping the dashboard's browser tests: no chromium on PATH, and CHROMIUM is not set.\n");
  }

  const opened = [];
  // This runs before `onTestFinished` stops any server, which a page still open would log as an error.
  afterEach(async () => {
    const pages = opened.splice(0);
    await Promise.all(pages.map(({ context }) => context.close()));
    for (const { url, errors, requests } of pages) {
      expect(errors).toEqual([]);
      expect(requests.filter((asked) => new URL(asked).origin !== new URL(url).origin)).toEqual([]);
    }
  });

  return async (url, options = {}) => {
    const context = await browser.newContext({ locale: "en-US", reducedMotion: "reduce", ...options });
    context.setDefaultTimeout(60_000);
    const page = await context.newPage();
    /** The test fails unless this is empty at its end. */
    const errors = [];
    const requests = [];
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    page.on("pageerror", (error) => errors.push(error.stack));
    page.on("request", (request) => requests.push(request.url()));
    opened.push({ context, url, errors, requests });
    await page.goto(url);
    return {
      page,
      requests,
      /** For failed requests that the test brought about, which the browser itself logs. */
      excuse: (pattern) => errors.splice(0, errors.length, ...errors.filter((error) => !pattern.test(error))),
      visit: (hash) => page.evaluate((to) => (location.hash = to), hash),
    };
  };
}

export const signedIn = ({ url }) => `${url}/#token=${token}`;

export const expectText = (locator, text) =>
  eventually(async () => expect((await locator.allTextContents()).join("\n")).toMatch(text));

/** The text of each cell of the table with that label, its head first. */
export const cellsOf = (page, label) =>
  page
    .getByRole("region", { name: label, exact: true })
    .locator("tr")
    .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
