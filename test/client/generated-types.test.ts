/* `npm run client-types` runs this with `--update`, which writes the file. */
import { compile } from "json-schema-to-typescript";
import { expect, test } from "vitest";
import app from "../../workers/index.ts";

const bannerComment = `// Generated from the server's OpenAPI document by \`npm run client-types\`. Do not edit.

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };`;

test("the client's types are those of the OpenAPI document; if not, run `npm run client-types`", async () => {
  const document = await (await app.request("/openapi.json")).text();
  const { schemas } = JSON.parse(document.replaceAll("#/components/schemas/", "#/definitions/")).components;
  // The document leaves a row's values untyped, and the client knows them to be JSON.
  const definitions = { ...schemas, Row: { tsType: "Record<string, Json>" } };
  const types = await compile({ type: "object", additionalProperties: true, definitions }, "AnyObject", {
    unreachableDefinitions: true,
    bannerComment,
    additionalProperties: false,
    ignoreMinAndMaxItems: true,
    style: { printWidth: 120, bracketSpacing: true, trailingComma: "all" },
  });
  // The generator notes in each comment that the type belongs to its root, which would only clutter editors.
  const rootNotes =
    /(\/\*\*| \*)\n \* This interface was referenced .*\n \* via .*\n( \*\/\n)|export interface AnyObject [^}]*}\n/g;
  await expect(types.replace(rootNotes, (_, before, end) => (before === " *" ? end : ""))).toMatchFileSnapshot(
    "../../client/types/generated.ts",
  );
});
