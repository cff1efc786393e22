import { expect, test } from "vitest";
import { useServer } from "../support/server.ts";
import { all, clientOf } from "./support.ts";

const api = useServer();
/** `{"source": "Łódź", "v": 1}` in Windows-1250. */
const bytes = Buffer.from('{"source": "\xa3\xf3d\x9f", "v": 1}', "latin1");
const sourcesOf = async (client, stream) => (await all(client.sources.list(stream))).map(({ id }) => id);

test("what the client encodes itself arrives intact, whatever the stream or the caller says", async () => {
  const client = clientOf(api);
  await client.streams.put("own", { encoding: "windows-1250" });
  await client.send("own", { source: "Łódź", v: 1 });
  await client.send("own", "source,v\nŁódź,2", { encoding: "shift_jis" });
  const writer = client.writer("own", { encoding: "windows-1252" });
  writer.write({ source: "Łódź", v: 3 });
  expect(await writer.close()).toMatchObject({ accepted: 1 });
  expect(await sourcesOf(client, "own")).toEqual(["Łódź"]);
});

test("bytes are read by the stream's encoding, or by the caller's", async () => {
  const client = clientOf(api);
  await client.streams.put("set", { encoding: "windows-1250" });
  await client.send("set", bytes);
  await client.send("given", new Blob([bytes]), { encoding: "windows-1250" });
  for (const stream of ["set", "given"]) expect(await sourcesOf(client, stream)).toEqual(["Łódź"]);
  expect(await client.send("given", bytes)).toMatchObject({ rejected: 1, problems: [{ code: "bad_encoding" }] });
});
