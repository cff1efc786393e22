import { expect, test } from "vitest";
import { listen } from "../support/fixtures.ts";
import { eventually } from "../support/server.ts";
import { all, clientOf } from "./support.ts";

/** An export that has begun, and the server's end of it. */
async function begun(options = {}) {
  const responses = [];
  const server = await listen((_, response) => {
    if (responses.push(response) === 1) response.writeHead(503).end('{"code": "unavailable", "message": "Wait."}');
    else response.write("source,time\r\n");
  });
  const reader = (await clientOf(server).readings.export("s", { format: "csv", ...options })).getReader();
  expect(String(Buffer.from((await reader.read()).value))).toBe("source,time\r\n");
  return { reader, response: responses[1], responses };
}

test("an export is retried until it begins, and then fails if the connection breaks", async () => {
  const { reader, response, responses } = await begun();
  response.destroy();
  await expect(reader.read()).rejects.toMatchObject({ name: "BridgenetError", code: "interrupted" });
  expect(responses).toHaveLength(2);
});

test("an abort fails an export with its reason, and closes the connection", async () => {
  const controller = new AbortController();
  const { reader, response } = await begun({ signal: controller.signal });
  controller.abort("enough");
  await expect(reader.read()).rejects.toBe("enough");
  await eventually(() => expect(response.destroyed).toBe(true));
});

test("a web page is no export", async () => {
  const server = await listen((_, response) => response.setHeader("content-type", "text/html").end("<p>Sign in"));
  await expect(clientOf(server).readings.export("s", { format: "csv" })).rejects.toMatchObject({ code: "bad_reply" });
});

test("a list fails at an incomplete page", async () => {
  const page = { readings: [{ source: "a" }], next: null, complete: false, warnings: [] };
  const server = await listen((_, response) => response.end(JSON.stringify(page)));
  await expect(all(clientOf(server).readings.list("s"))).rejects.toMatchObject({ code: "incomplete" });
});
