import * as z from "zod";
import { namePattern } from "../../core/protocol/names.ts";
import type { EdgeContext } from "../http/context.ts";
import { type Content, type Operation, operations } from "./operations.ts";
import { replySchemas } from "./replies.ts";

/** As input, a schema describes what users write and not what it is turned into; and a reply may gain keys. */
const asWritten = { io: "input" } as const;

const securitySchemes = {
  bearer: { type: "http", scheme: "bearer", description: "`Authorization: Token T` is taken too." },
  basic: { type: "http", scheme: "basic", description: "The token is the password." },
  query: { type: "apiKey", in: "query", name: "token", description: "For a client that cannot set headers." },
};

const statuses: Record<string, string> = {
  101: "A WebSocket.",
  200: "OK.",
  201: "Created.",
  204: "Done.",
  422: "Every reading was rejected.",
};

let json: string | undefined;

/** The document is made at the first request for it, so it adds nothing to the Worker's start. */
export function answerOpenApi(context: EdgeContext): Response {
  json ??= JSON.stringify(openApiDocument());
  return context.body(json, 200, { "content-type": "application/json", "access-control-allow-origin": "*" });
}

function openApiDocument() {
  const tagged = Object.entries(operations());
  const paths: Record<string, Record<string, object>> = {};
  for (const [tag, listed] of tagged) {
    for (const operation of listed) {
      const [method, path] = operation.route.replace(/:(\w+)/g, "{$1}").split(" ") as [string, string];
      paths[path] = { ...paths[path], [method.toLowerCase()]: { tags: [tag], ...described(operation) } };
    }
  }
  return {
    openapi: "3.1.0",
    info: {
      title: "bridgenet",
      version: "1",
      description: "Sensor readings in, exact live SQL aggregates out. Ignore keys and flags that you do not know.",
      license: { name: "MIT", identifier: "MIT" },
    },
    servers: [{ url: "/" }],
    security: Object.keys(securitySchemes).map((scheme) => ({ [scheme]: [] })),
    tags: tagged.map(([name]) => ({ name })),
    paths,
    components: { securitySchemes, schemas: componentSchemas() },
  };
}

function described({ route, id, summary, access, query = [], headers, body, replies }: Operation) {
  const inPath = [...route.matchAll(/:(\w+)/g)].map(([, name]) => ({
    name,
    in: "path",
    required: true,
    schema: { type: "string", ...(name === "name" && { pattern: namePattern.source }) },
  }));
  const responses = Object.entries(replies).map(([status, contents]) => [
    status,
    { description: statuses[status], ...(contents.length > 0 && { content: contentOf(contents) }) },
  ]);
  const failure = {
    description: "An error. After 429 or 503, wait for `Retry-After` and send the request again.",
    content: contentOf(["Failure"]),
  };
  return {
    operationId: id,
    summary,
    ...(access === "anyone"
      ? { security: [] }
      : { description: `Needs the admin token${access ? `, or one with the scope ${access}` : ""}.` }),
    parameters: [
      ...inPath,
      ...query.flatMap((schema) => parametersOf(schema, "query")),
      ...(headers ? parametersOf(headers, "header") : []),
    ],
    ...(body && { requestBody: { required: true, content: bodyOf(body) } }),
    responses: { ...Object.fromEntries(responses), default: failure },
  };
}

function parametersOf(object: z.ZodObject, place: "query" | "header") {
  const { properties = {}, required = [] } = z.toJSONSchema(object, asWritten);
  return Object.entries(properties).map(([name, property]) => {
    const { description, ...schema } = property as z.core.JSONSchema.JSONSchema;
    return { name, in: place, required: required.includes(name), description, schema };
  });
}

function bodyOf(body: NonNullable<Operation["body"]>) {
  if (Array.isArray(body)) {
    const schemaOf = (type: string) => ({ type: /[/+]json$/.test(type) ? ["object", "array"] : "string" });
    return Object.fromEntries(body.map((type) => [type, { schema: schemaOf(type) }]));
  }
  const { $schema: _, ...schema } = z.toJSONSchema(body, asWritten);
  return { "application/json": { schema } };
}

function contentOf(contents: Content[]) {
  return Object.fromEntries(
    contents.map((content) =>
      content.includes("/")
        ? [content, { schema: { type: "string" } }]
        : ["application/json", { schema: { $ref: pointerTo(content) } }],
    ),
  );
}

function componentSchemas() {
  const registry = z.registry<{ id: string }>();
  for (const [id, schema] of Object.entries(replySchemas())) registry.add(schema, { id });
  const { schemas } = z.toJSONSchema(registry, { ...asWritten, uri: pointerTo });
  return Object.fromEntries(Object.entries(schemas).map(([id, { $schema: _, $id: __, ...schema }]) => [id, schema]));
}

function pointerTo(name: string): string {
  return `#/components/schemas/${name}`;
}
