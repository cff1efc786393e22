/* `npm run client-types` runs this with `--update`, which writes the file. */
import { compile } from "json-schema-to-typescript";
import { expect, test } from "vitest";
import app from "../../workers/index.ts";

const bannerComment = `// Generated from the server's OpenAPI document by \`npm run client-types\`. Do not edit.

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };`;

/** The schemas that the client publishes, with those that they refer to. */
const published = [
  ...["Counts", "Outcome", "Result", "SettingsChange", "Stream", "StreamDetail", "Source", "Tree"],
  ...["Query", "QueryDetail", "Explanation", "AlertRule", "Alert", "AlertDetail", "Grant", "Token", "Usage"],
];

test("the client's types are those of the OpenAPI document; if not, run `npm run client-types`", async () => {
  const { components } = await (await app.request("/openapi.json")).json();
  components.schemas.Row = { tsType: "Record<string, Json>" };
  const properties = Object.fromEntries(published.map((name) => [name, { $ref: `#/components/schemas/${name}` }]));
  const types = await compile({ type: "object", properties, components }, "Schemas", {
    bannerComment,
    additionalProperties: false,
    ignoreMinAndMaxItems: true,
    style: { printWidth: 120, bracketSpacing: true, trailingComma: "all" },
  });
  await expect(types).toMatchFileSnapshot("../../client/types/generated.ts");
});
